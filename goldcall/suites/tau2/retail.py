"""The 16 retail tools. Their messages and the order of their checks are upstream's; the descriptions are ours."""

from collections.abc import Iterable
from typing import Any

from .common_tools import add_calculator, add_transfer
from .database import Row
from .toolkit import State, ToolError, Toolkit, list_of, text, validate

RETAIL = Toolkit(original_digest="eaf16ffafcc143f9e618efd9c7e1a0bfea819ccc2b2cb12251915522d1b4ce2a")

_CONFIRM = "First explain the details to the user, and get their explicit confirmation (yes or no)."
_ORDER_ID = text("The order's id, which begins with '#', such as '#W0000000'.")
_USER_ID = text("The user's id, such as 'jane_roe_1234'.")
_METHOD_EXAMPLE = "such as 'gift_card_0000000' or 'credit_card_0000000'. The user's and the order's details list them."
_ADDRESS = {
    "address1": text("The address's first line, such as '12 Oak Street'."),
    "address2": text("Its second line, such as 'Suite 4', or '' for none."),
    "city": text("The city, such as 'Denver'."),
    "state": text("The state, such as 'CO'."),
    "country": text("The country, such as 'USA'."),
    "zip": text("The zip code, such as '80279'."),
}
_STORED_ADDRESS_KEYS = ("address1", "address2", "city", "country", "state", "zip")
_ITEM_CHANGE = {
    "order_id": _ORDER_ID,
    "item_ids": list_of(
        {"type": "string"}, "The ids of the items to replace, such as '1234567890'. An id may occur more than once."
    ),
    "new_item_ids": list_of(
        {"type": "string"},
        "The ids of the new items. Each replaces the item at the same position in item_ids, and must be a variant of "
        "the same product. An id may occur more than once.",
    ),
    "payment_method_id": text(f"The payment method that pays or is refunded the difference, {_METHOD_EXAMPLE}"),
}

add_calculator(RETAIL)


@RETAIL.tool(
    "Cancel a pending order. One that is processed or delivered cannot be cancelled. The payment is refunded: to a "
    f"gift card at once, and otherwise in 5 to 7 business days. {_CONFIRM}",
    writes=True,
    order_id=_ORDER_ID,
    reason=text("Either 'no longer needed' or 'ordered by mistake'."),
)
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


@RETAIL.tool(
    "Ask to exchange items of a delivered order for other variants of the same products. An order can have only one "
    f"return or exchange, so include every item. {_CONFIRM}",
    writes=True,
    **_ITEM_CHANGE,
)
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


@RETAIL.tool(
    "Find a user's id from their name and zip code. Use it only if they cannot give an email address, or theirs is "
    "not found.",
    first_name=text("The first name, such as 'Jane'."),
    last_name=text("The last name, such as 'Roe'."),
    zip=_ADDRESS["zip"],
)
def find_user_id_by_name_zip(state: State, first_name: str, last_name: str, zip: str) -> Any:
    for user in state.database.search("users", _first_name_keys, first_name.lower()):
        if user["name"]["last_name"].lower() == last_name.lower() and user["address"]["zip"] == zip:
            return user["user_id"]
    raise ToolError("User not found")


@RETAIL.tool("Find a user's id from their email address.", email=text("The address, such as 'jane@example.com'."))
def find_user_id_by_email(state: State, email: str) -> Any:
    users = state.database.search("users", _email_keys, email.lower())
    if not users:
        raise ToolError("User not found")
    return users[0]["user_id"]


@RETAIL.tool("Get an order's status, items, address and payments.", order_id=_ORDER_ID)
def get_order_details(state: State, order_id: str) -> Row:
    return state.look_up("orders", order_id, "Order not found")


@RETAIL.tool(
    "Get a product's variants, with each one's item id, options, availability and price.",
    product_id=text("The product's id, such as '9876543210'. A product id is not an item id."),
)
def get_product_details(state: State, product_id: str) -> Row:
    return state.look_up("products", product_id, "Product not found")


@RETAIL.tool(
    "Get the options, availability and price of one item, which is a variant of a product.",
    item_id=text("The item's id, such as '1234567890'. An item id is not a product id."),
)
def get_item_details(state: State, item_id: str) -> Any:
    products = state.database.search("products", _item_keys, item_id)
    if not products:
        raise ToolError("Item not found")
    return products[0]["variants"][item_id]


@RETAIL.tool("Get a user's details, with their payment methods and the ids of their orders.", user_id=_USER_ID)
def get_user_details(state: State, user_id: str) -> Row:
    return state.look_up("users", user_id, "User not found")


@RETAIL.tool("List the name and product id of every product. Each product has variants, with item ids of their own.")
def list_all_product_types(state: State) -> dict[str, str]:
    ids = {product["name"]: product["product_id"] for product in state.database.table("products").values()}
    return dict(sorted(ids.items()))


@RETAIL.tool(f"Change the shipping address of a pending order. {_CONFIRM}", writes=True, order_id=_ORDER_ID, **_ADDRESS)
def modify_pending_order_address(state: State, /, order_id: str, **address: str) -> Row:
    _check_pending(get_order_details(state, order_id))
    return state.update(("orders", order_id), address=_validate_address(address))


@RETAIL.tool(
    "Replace items of a pending order with other variants of the same products. This can be done only once for an "
    f"order, so include every item. {_CONFIRM}",
    writes=True,
    **_ITEM_CHANGE,
)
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


@RETAIL.tool(
    f"Change how a pending order is paid for. The old payment method is refunded. {_CONFIRM}",
    writes=True,
    order_id=_ORDER_ID,
    payment_method_id=text(f"The new payment method, {_METHOD_EXAMPLE}"),
)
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


@RETAIL.tool(f"Change a user's default address. {_CONFIRM}", writes=True, user_id=_USER_ID, **_ADDRESS)
def modify_user_address(state: State, /, user_id: str, **address: str) -> Row:
    get_user_details(state, user_id)
    return state.update(("users", user_id), address=_validate_address(address))


@RETAIL.tool(
    "Ask to return items of a delivered order. The user then gets an email on how to send them back. An order can "
    f"have only one return or exchange, so include every item. {_CONFIRM}",
    writes=True,
    order_id=_ORDER_ID,
    item_ids=list_of(
        {"type": "string"}, "The ids of the items to return, such as '1234567890'. An id may occur more than once."
    ),
    payment_method_id=text(f"The payment method to refund, {_METHOD_EXAMPLE}"),
)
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


add_transfer(RETAIL)


def _first_name_keys(user: Row) -> Iterable[str]:
    return [user["name"]["first_name"].lower()]


def _email_keys(user: Row) -> Iterable[str]:
    return [user["email"].lower()]


def _item_keys(product: Row) -> Iterable[str]:
    return list(product["variants"])


def _validate_address(address: dict[str, str]) -> Row:
    return {key: validate(key, address[key], _ADDRESS[key]) for key in _STORED_ADDRESS_KEYS}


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
