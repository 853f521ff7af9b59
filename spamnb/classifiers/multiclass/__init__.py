"""The default algorithm and nbsvm for classes other than spam and ham."""
