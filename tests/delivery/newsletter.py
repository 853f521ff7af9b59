"""A model-written newsletter, which is ham to one user and spam to another."""

_TOPICS = ("tulips", "compost", "pruning roses", "greenhouses", "tomatoes")


def build_newsletter(issue):
    return (
        f"From: Garden Weekly <news@garden.example>\nSubject: Garden Weekly {issue}: "
        f"{_TOPICS[issue]}\nList-Id: <weekly.garden.example>\n\n"
        f"Hello gardeners, this week we have notes on {_TOPICS[issue]}.\n"
        "Thanks for reading, and let me know what you would like at the next club meeting.\n"
        "You get Garden Weekly as a member of the allotment society.\n"
    ).encode()
