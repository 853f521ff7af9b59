from spamnb import SpamFilter


def test_model_file_has_no_token_text_of_single_or_forgotten_messages(model):
    messages = [b"Subject: a\n\nquetzalcoatl", b"Subject: b\n\nquetzalcoatl"]
    spam_filter = SpamFilter(model)
    spam_filter.learn(messages[0], "ham")
    assert b"quetzalcoatl" not in model.read_bytes()
    spam_filter.learn(messages[1], "ham")
    spam_filter.forget(messages)
    assert b"quetzalcoatl" not in model.read_bytes()
