import pytest

from goldcall.agent.models.secrets import public_url, redact_secrets


@pytest.mark.parametrize(
    ("given", "public"),
    [
        ("http://localhost:8000/v1", "http://localhost:8000/v1"),
        ("http://[::1]:8000/v1", "http://[::1]:8000/v1"),
        ("https://me:pa/ss@word@example.org/v1?key=secret#x", "https://example.org/v1"),
        ("me:secret@example.org/v1", "example.org/v1"),
    ],
)
def test_public_url(given, public):
    assert public_url(given) == public


@pytest.mark.parametrize("secret", ["sk-abcdefgh1234567", "aaaa1111" * 4])
def test_addresses_that_differ_only_in_what_is_hidden_stay_apart(secret):
    one, other = (public_url(f"https://example.org/{secret}{end}/v1") for end in "ab")
    assert one != other
    assert secret[-8:] not in one
    assert public_url(one) == one


def test_redaction_hides_secrets_and_nothing_else(monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "from/the+environment")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "false")
    text = "false: from/the+environment, open sesame, in-query, Bearer abc.def.ghi, max_completion_tokens"
    assert (
        redact_secrets(text, "http://me:open%20sesame@example.org/?code=in-query")
        == "false: [hidden], [hidden], [hidden], Bearer [hidden], max_completion_tokens"
    )


def test_a_long_word_is_redacted_in_linear_time():
    assert redact_secrets("a" * 300_000 + " ab****yz") == "a" * 300_000 + " [hidden]"
