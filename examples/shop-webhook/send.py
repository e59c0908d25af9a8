"""Plays the shop: signs an order as Shopify does, and posts it. Usage: send.py FILE DELIVERY_ID [SERVER]"""

import base64
import hmac
import os
import sys
from http.client import HTTPConnection
from pathlib import Path


def send(file: str, delivery: str, server: str = "127.0.0.1:8000") -> None:
    body = Path(file).read_bytes()
    signature = hmac.digest(os.environ["SHOP_SECRET"].encode(), body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "X-Shopify-Hmac-Sha256": base64.b64encode(signature).decode(),
        "X-Shopify-Webhook-Id": delivery,
    }
    connection = HTTPConnection(server)
    connection.request("POST", "/hooks/orders", body, headers)
    answer = connection.getresponse()
    print(answer.status, answer.read().decode())


if __name__ == "__main__":
    send(*sys.argv[1:])
