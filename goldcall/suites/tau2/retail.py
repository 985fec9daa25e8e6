"""The retail tools, which tools.yaml describes. Their messages and the order of their checks are upstream's."""

from typing import Any

from .database import Row
from .toolkit import State, ToolError

_STORED_ADDRESS_KEYS = ("address1", "address2", "city", "country", "state", "zip")


def cancel_pending_order(state: State, order_id: str, reason: str) -> Row:
    order = get_order_details(state, order_id)
    if order["status"] != "pending":
        raise ToolError("Non-pending order cannot be cancelled")
    if reason not in {"no longer needed", "ordered by mistake"}:
        raise ToolError("Invalid reason")
    # Upstream's bug, kept: earlier refunds are refunded too, so a change of payment method is paid back three times.
    for entry in order["payment_history"]:
        _record_transaction(state, order_id, "refund", entry["amount"], entry["payment_method_id"])
    return state.update(("orders", order_id), status="cancelled", cancel_reason=reason)


def exchange_delivered_order_items(
    state: State, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
) -> Row:
    order = get_order_details(state, order_id)
    if order["status"] != "delivered":
        raise ToolError("Non-delivered order cannot be exchanged")
    _check_items_held(order, item_ids, "Number of {} not found.")
    if len(item_ids) != len(new_item_ids):
        raise ToolError("The number of items to be exchanged should match.")
    difference = 0
    for old_id, new_id in zip(item_ids, new_item_ids, strict=True):
        item = _find_item(order["items"], old_id)
        difference += _find_replacement(state, item, new_id)["price"] - item["price"]
    difference = round(difference, 2)
    if _falls_short(_find_method(state, order, payment_method_id), difference):
        raise ToolError("Insufficient gift card balance to pay for the price difference")
    return state.update(
        ("orders", order_id),
        status="exchange requested",
        # Upstream's bug, kept: the lists are sorted separately, which loses the pairing.
        exchange_items=sorted(item_ids),
        exchange_new_items=sorted(new_item_ids),
        exchange_payment_method_id=payment_method_id,
        exchange_price_difference=difference,
    )


def find_user_id_by_name_zip(state: State, first_name: str, last_name: str, zip: str) -> Any:
    first_name = first_name.lower()
    for user in state.database.table("users").values():
        name, has_zip = user["name"], user["address"]["zip"] == zip
        if name["first_name"].lower() == first_name and name["last_name"].lower() == last_name.lower() and has_zip:
            return user["user_id"]
    raise ToolError("User not found")


def find_user_id_by_email(state: State, email: str) -> Any:
    for user in state.database.table("users").values():
        if user["email"].lower() == email.lower():
            return user["user_id"]
    raise ToolError("User not found")


def get_order_details(state: State, order_id: str) -> Row:
    return state.look_up("orders", order_id, "Order not found")


def get_product_details(state: State, product_id: str) -> Row:
    return state.look_up("products", product_id, "Product not found")


def get_item_details(state: State, item_id: str) -> Any:
    for product in state.database.table("products").values():
        if item_id in product["variants"]:
            return product["variants"][item_id]
    raise ToolError("Item not found")


def get_user_details(state: State, user_id: str) -> Row:
    return state.look_up("users", user_id, "User not found")


def list_all_product_types(state: State) -> dict[str, str]:
    ids = {product["name"]: product["product_id"] for product in state.database.table("products").values()}
    return dict(sorted(ids.items()))


def modify_pending_order_address(state: State, /, order_id: str, **address: str) -> Row:
    _check_pending(get_order_details(state, order_id))
    return state.update(("orders", order_id), address=_validate_address(state, address))


def modify_pending_order_items(
    state: State, order_id: str, item_ids: list[str], new_item_ids: list[str], payment_method_id: str
) -> Row:
    order = get_order_details(state, order_id)
    if order["status"] != "pending":
        raise ToolError("Non-pending order cannot be modified")
    _check_items_held(order, item_ids, "{} not found")
    if len(item_ids) != len(new_item_ids):
        raise ToolError("The number of items to be exchanged should match")
    pairs = list(zip(item_ids, new_item_ids, strict=True))
    # Upstream's bug, kept: this is never rounded, so the order of the pairs can change the stored amount.
    difference = 0
    for old_id, new_id in pairs:
        if old_id == new_id:
            raise ToolError("The new item id should be different from the old item id")
        item = _find_item(order["items"], old_id)
        variant = _find_replacement(state, item, new_id)
        difference += variant["price"] - item["price"]
    if _falls_short(_find_method(state, order, payment_method_id), difference):
        raise ToolError("Insufficient gift card balance to pay for the new item")
    _record_transaction(state, order_id, "payment" if difference > 0 else "refund", abs(difference), payment_method_id)
    items = [dict(item) for item in order["items"]]
    for old_id, new_id in pairs:
        # Upstream's bugs, kept, and the gold states share them: every item gets the price and options of the last
        # pair's variant, and an item that has just been given an id can be taken for a later pair's old item.
        _find_item(items, old_id).update(item_id=new_id, price=variant["price"], options=variant["options"])
    return state.update(("orders", order_id), items=items, status="pending (item modified)")


def modify_pending_order_payment(state: State, order_id: str, payment_method_id: str) -> Row:
    order = get_order_details(state, order_id)
    _check_pending(order)
    method = _find_method(state, order, payment_method_id)
    if [entry["transaction_type"] for entry in order["payment_history"]] != ["payment"]:
        raise ToolError("There should be exactly one payment for a pending order")
    [paid] = order["payment_history"]
    if paid["payment_method_id"] == payment_method_id:
        raise ToolError("The new payment method should be different from the current one")
    if _falls_short(method, paid["amount"]):
        raise ToolError("Insufficient gift card balance to pay for the order")
    _record_transaction(state, order_id, "payment", paid["amount"], payment_method_id)
    return _record_transaction(state, order_id, "refund", paid["amount"], paid["payment_method_id"])


def modify_user_address(state: State, /, user_id: str, **address: str) -> Row:
    get_user_details(state, user_id)
    return state.update(("users", user_id), address=_validate_address(state, address))


def return_delivered_order_items(state: State, order_id: str, item_ids: list[str], payment_method_id: str) -> Row:
    order = get_order_details(state, order_id)
    if order["status"] != "delivered":
        raise ToolError("Non-delivered order cannot be returned")
    method = _find_method(state, order, payment_method_id)
    if method["source"] != "gift_card" and payment_method_id != order["payment_history"][0]["payment_method_id"]:
        raise ToolError("Payment method should be the original payment method")
    _check_items_held(order, item_ids, "Some item not found")
    return state.update(
        ("orders", order_id),
        status="return requested",
        return_items=sorted(item_ids),
        return_payment_method_id=payment_method_id,
    )


def _validate_address(state: State, address: dict[str, str]) -> Row:
    return {key: state.validate(key, address[key]) for key in _STORED_ADDRESS_KEYS}


def _check_pending(order: Row) -> None:
    """This also passes `pending (item modified)`."""
    if "pending" not in order["status"]:
        raise ToolError("Non-pending order cannot be modified")


def _check_items_held(order: Row, item_ids: list[str], error: str) -> None:
    """Refuse an id that occurs more often than in the order. It fills any `{}` in `error`."""
    held = [item["item_id"] for item in order["items"]]
    for item_id in item_ids:
        if item_ids.count(item_id) > held.count(item_id):
            raise ToolError(error.format(item_id))


def _find_item(items: list[Row], item_id: str) -> Row:
    return next(item for item in items if item["item_id"] == item_id)


def _find_replacement(state: State, item: Row, new_id: str) -> Row:
    variant: Row | None = get_product_details(state, item["product_id"])["variants"].get(new_id)
    if variant is None:
        raise ToolError("Variant not found")
    if not variant["available"]:
        raise ToolError(f"New item {new_id} not found or available")
    return variant


def _find_method(state: State, order: Row, method_id: str) -> Row:
    method: Row | None = get_user_details(state, order["user_id"])["payment_methods"].get(method_id)
    if method is None:
        raise ToolError("Payment method not found")
    return method


def _falls_short(method: Row, amount: float) -> bool:
    return bool(method["source"] == "gift_card" and method["balance"] < amount)


def _record_transaction(state: State, order_id: str, kind: str, amount: float, method_id: str) -> Row:
    """Add a payment or a refund to an order's history, and move the money if the method is a gift card."""
    order = get_order_details(state, order_id)
    method = _find_method(state, order, method_id)
    if method["source"] == "gift_card":
        balance = method["balance"] - amount if kind == "payment" else method["balance"] + amount
        state.update(("users", order["user_id"], "payment_methods", method_id), balance=round(balance, 2))
    entry = {"transaction_type": kind, "amount": float(amount), "payment_method_id": method_id}
    return state.update(("orders", order_id), payment_history=[*order["payment_history"], entry])
