"""Limits on the work that one message can cause. A message is classified on what fits in them."""

MAX_MESSAGE_BYTES = 64 << 20
MAX_HEADER_BYTES = 4 << 20
MAX_PART_HEADER_BYTES = 1 << 16
# The length of one header field's value, and the number of fields that produce tokens.
MAX_FIELD_CHARACTERS = 4096
MAX_FIELDS = 100

# Parts and attached messages at any depth, so this also bounds nesting.
MAX_PARTS = 20_000
# A part counts as one more part for each this many bytes of its header.
HEADER_BYTES_PER_PART = 200
# Lines that start with two hyphens, each of which has to be compared with the MIME boundaries.
MAX_BOUNDARY_CANDIDATES = 500_000
# The total size of the messages that are attached as files, under any media type.
MAX_ATTACHED_MESSAGE_BYTES = 16 << 20

# Charset detection is slow, so it runs separately for at most this many parts of a message,
# and for this many runs of encoded words in a field.
MAX_DETECTED_PARTS = 100
MAX_DETECTED_WORD_RUNS = 4

# Totals that the parts of a message share evenly, so that one part cannot displace another.
MAX_TEXT_BYTES = 8 << 20
MAX_HTML_BYTES = 2 << 20
MAX_RTF_BYTES = 1 << 20
MAX_PDF_BYTES = 1 << 20
MAX_PDF_STREAM_BYTES = 1 << 16
# HTML beyond its limit is first searched for inline data: this much of it, and this many URLs.
MAX_INLINE_DATA_BYTES = 32 << 20
MAX_DATA_URLS = 20_000

# Tags whose styles are computed, their nesting depth, and tests of a CSS rule against an element.
MAX_HTML_TAGS = 20_000
MAX_HTML_DEPTH = 256
MAX_CSS_RULE_TESTS = 1_000_000
# The total length of those tags, style sheets and scripts, excluding inline images.
MAX_MARKUP_CHARACTERS = 400_000

# Lines in which `>From ` is unquoted, and `format=flowed` lines that are joined.
MAX_REWRITTEN_LINES = 100_000
# ASCII armour and uuencode blocks that are removed from the text.
MAX_ENCODED_BLOCKS = 10_000
# Mixed-script words whose homoglyphs are replaced.
MAX_MIXED_SCRIPT_WORDS = 20_000
MAX_LINKS = 1000

# The length of the visible text from which the spam filter takes word pairs and punctuation.
MAX_TOKENIZED_CHARACTERS = 1 << 20
# The length of the text of one visibility variant.
MAX_VARIANT_CHARACTERS = 1 << 16
