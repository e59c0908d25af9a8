import hmac
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import pytest
import standardwebhooks

from redrive import DefinitionError
from redrive.access.admission import admit
from redrive.access.calls import Call, Refused
from redrive.definitions.section import Section
from redrive.definitions.webhook import Webhook

NOW = datetime(2031, 8, 5, 13, 0, tzinfo=UTC)
BODY = b'{"id": "evt_1", "amount": 12.50}'
SECRET = "whsec_" + b64encode(b"twenty-four bytes of key").decode()


def webhook(**settings):
    return Section(settings).parse(Webhook)


def send(settings, headers=None, body=BODY, token=""):
    return admit(webhook(**settings), Call("orders", token, headers or {}, body), NOW)


def refusal(*call, **more):
    with pytest.raises(Refused) as refused:
        send(*call, **more)
    return refused.value


def mac(text, secret=SECRET):
    return hmac.digest(secret.encode(), text, "sha256")


def standard(at=NOW, secret=SECRET):
    signature = standardwebhooks.Webhook(secret).sign("evt_1", at, BODY)
    return {
        "webhook-id": "evt_1",
        "webhook-timestamp": f"{at.timestamp():.0f}",
        "webhook-signature": signature,
    }


def stripe(at=NOW):
    time = f"{at.timestamp():.0f}"
    return {"stripe-signature": f"t={time},v1={'0' * 64},v1={mac(f'{time}.'.encode() + BODY).hex()},v0=0"}


SENDERS = {
    "standard": ({}, standard()),
    "stripe": ({"sender": "stripe"}, stripe()),
    "stripe, by its header": ({"signature_header": "Stripe-Signature"}, stripe()),
    "github": (
        {"sender": "github"},
        {"x-hub-signature-256": f"sha256={mac(BODY).hex()}", "x-github-delivery": "evt_1"},
    ),
    "shopify": (
        {"sender": "shopify"},
        {"x-shopify-hmac-sha256": b64encode(mac(BODY)).decode(), "x-shopify-webhook-id": "evt_1"},
    ),
    "any other": (
        {"signature_header": "X-Signature", "delivery_header": "X-Delivery"},
        {"x-signature": mac(BODY).hex().upper(), "x-delivery": "evt_1"},
    ),
}
each_sender = pytest.mark.parametrize(("settings", "headers"), SENDERS.values(), ids=SENDERS)


@each_sender
def test_a_signed_call_is_admitted_with_its_delivery_id(settings, headers):
    event = send(settings | {"secret": SECRET}, headers)
    assert (event.body, event.delivery) == (BODY, "evt_1")


@each_sender
def test_another_body_or_secret_or_a_garbled_signature_is_refused(settings, headers):
    signed = settings | {"secret": SECRET}
    refusals = [
        refusal(signed, headers, BODY.replace(b"12", b"13")),
        refusal(settings | {"secret": "whsec_b3RoZXI="}, headers),
        refusal(signed, dict.fromkeys(headers, "t=é,v1=é v1,é")),
        refusal(signed, {}),
    ]
    assert {(each.status, str(each)) for each in refusals} == {
        (401, "The flow's name, the token or the signature is wrong.")
    }


@pytest.mark.parametrize(("sender", "sign"), [("standard", standard), ("stripe", stripe)])
@pytest.mark.parametrize("direction", [-1, 1])
def test_a_timestamp_must_be_within_the_tolerance(sender, sign, direction):
    settings = {"sender": sender, "secret": SECRET}
    assert send(settings, sign(NOW + direction * timedelta(seconds=300))).body == BODY
    late = sign(NOW + direction * timedelta(seconds=301))
    assert "not within 300 seconds" in str(refusal(settings, late))
    assert send(settings | {"tolerance": "10m"}, late).body == BODY


def test_a_signed_delivery_id_cannot_be_changed_or_overruled():
    assert refusal({"secret": SECRET}, standard() | {"webhook-id": "evt_2"}).status == 401
    assert send({"secret": SECRET}, standard() | {"idempotency-key": "other"}).delivery == "evt_1"


def test_a_standard_secret_may_be_plain_text():
    assert send({"secret": "plain words"}, standard(secret=b"plain words")).body == BODY


def test_with_a_token_and_a_secret_both_must_be_right():
    settings = {"token": "sesame", "secret": SECRET}
    assert send(settings, standard(), token="sesame").body == BODY
    assert {refusal(settings, standard(), token=token).status for token in ("", "sesam", "sesamé")} == {401}
    assert refusal(settings, token="sesame").status == 401


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({}, "needs a token or a secret"),
        ({"token": ""}, "anyone could call"),
        ({"token": "t", "signature_header": "X-Signature"}, "needs the secret"),
        ({"secret": "whsec_"}, "not base64"),
        ({"secret": "s", "sender": "githup"}, 'Did you mean "github"'),
        ({"secret": "s", "delivery_header": "X Id"}, "not the name of a header"),
    ],
)
def test_settings_that_would_mislead_are_refused(settings, complaint):
    with pytest.raises(DefinitionError, match=complaint):
        webhook(**settings)
