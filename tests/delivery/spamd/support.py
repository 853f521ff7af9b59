from tests.support import run_process

LEARN_SPAM_HEADERS = b"Message-class: spam\r\nSet: local\r\n"


def run_failing_server(*options):
    """Return the error of `spamnb serve`. It changes signal handlers, so it needs a process."""
    result = run_process("serve", *options, status=1)
    assert not result.stdout
    (error,) = result.stderr.decode().splitlines()
    return error
