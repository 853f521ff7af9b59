"""The default algorithm and nbsvm for spam: naive Bayes counts, corrected by a linear SVM."""
