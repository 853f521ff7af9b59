"""An independent implementation of header removal, to check the filter's output against."""


def strip_spam_headers(raw):
    kept_lines, is_spam_header, lines = [], False, iter(raw.split(b"\n"))
    for line in lines:
        if not line.startswith((b" ", b"\t")):
            name = line.lower().split(b":")[0].strip()
            is_spam_header = name in (b"x-spam-status", b"x-spam-flag")
        if not is_spam_header:
            kept_lines.append(line)
        if line in (b"", b"\r"):
            break
    return b"\n".join([*kept_lines, *lines])
