"""The databases and tools, on tiny model-written databases. These are cases that upstream's recordings do not reach."""

import hashlib
import json
import random

import pytest

from goldcall.dialogues import Call, FileError
from goldcall.suites.tau2 import tools
from goldcall.suites.tau2.database import ABSENT, Database, load_database
from goldcall.suites.tau2.tools import run_tool, tool_definitions, tool_wording, writing_tools

DAY = "2024-05-20"
ADDRESS = {"address1": "1 Elm", "address2": "", "city": "Reno", "state": "NV", "country": "USA", "zip": "2"}
ANN = {"first_name": "Ann", "last_name": "Lee", "dob": "1990-01-01"}


def retail_tables():
    prices = {"1": 10.1, "2": 20.2, "3": 30.3}
    variants = {
        key: {"item_id": key, "options": {"size": key}, "available": True, "price": price}
        for key, price in prices.items()
    }
    user = {
        "user_id": "ann",
        "name": {"first_name": "Ann", "last_name": "Lee"},
        "address": ADDRESS | {"zip": "1"},
        "email": "ann@example.com",
        "payment_methods": {"card": {"source": "credit_card"}, "gift": {"source": "gift_card", "balance": 50.0}},
    }
    order = {
        "user_id": "ann",
        "items": [{"product_id": "mug", "item_id": "1", "price": 10.1, "options": {"size": "1"}}] * 2,
        "payment_history": [{"transaction_type": "payment", "amount": 20.2, "payment_method_id": "card"}],
    }
    return {
        "products": {"mug": {"name": "Mug", "product_id": "mug", "variants": variants}},
        "users": {"ann": user},
        "orders": {"#P": order | {"status": "pending"}, "#D": order | {"status": "delivered"}},
    }


def flight(number, origin, destination, leaves, lands):
    departure = {"status": "available", "available_seats": {"economy": 1}, "prices": {"economy": 100}}
    return {
        "flight_number": number,
        "origin": origin,
        "destination": destination,
        "scheduled_departure_time_est": leaves,
        "scheduled_arrival_time_est": lands,
        "dates": {DAY: departure, "2024-05-21": departure},
    }


def airline_tables():
    flights = [
        flight("F1", "SFO", "DEN", "22:00:00", "01:00:00+1"),
        flight("F2", "DEN", "JFK", "01:00:00", "04:00:00"),
        flight("F3", "DEN", "JFK", "02:00:00", "05:00:00"),
    ]
    methods = {
        "card": {"source": "credit_card"},
        "gift": {"source": "gift_card", "amount": 150.0},
        "voucher": {"source": "certificate", "amount": 100.0},
    }
    reservation = {
        "reservation_id": "R",
        "user_id": "ann",
        "cabin": "economy",
        "flights": [{"date": DAY, "flight_number": "F1", "price": 80}],
        "passengers": [ANN],
        "payment_history": [{"payment_id": "card", "amount": 80}],
        "total_baggages": 1,
        "nonfree_baggages": 0,
    }
    return {
        "flights": {row["flight_number"]: row for row in flights},
        "users": {"ann": {"user_id": "ann", "payment_methods": methods, "reservations": ["R"]}},
        "reservations": {"R": reservation},
    }


TABLES = {"retail": retail_tables, "airline": airline_tables}
VALID = ADDRESS | {
    "expression": "1 + 1",
    "summary": "Help",
    "user_id": "ann",
    "first_name": "ann",
    "last_name": "LEE",
    "email": "ANN@example.com",
    "order_id": "#P",
    "product_id": "mug",
    "item_id": "1",
    "reason": "no longer needed",
    "item_ids": ["1"],
    "new_item_ids": ["2"],
    "payment_method_id": "gift",
    "reservation_id": "R",
    "origin": "SFO",
    "destination": "JFK",
    "date": DAY,
    "flight_number": "F1",
    "flight_type": "one_way",
    "cabin": "economy",
    "flights": [{"flight_number": "F2", "date": DAY}],
    "passengers": [ANN],
    "payment_methods": [{"payment_id": "card", "amount": 100}],
    "payment_id": "gift",
    "total_baggages": 1,
    "nonfree_baggages": 0,
    "insurance": "no",
    "amount": 50,
}
ODD = [None, True, 0, -1, 1.0, 0.25, float("nan"), float("inf"), 10**400, 9 * 10**4299, "", "1", "{}", "\ud800", b"x"]
ODD += [[], {}, [None], [[]], [{}], [ANN, "x"], {"2": 1}, {1: 1, "a": 1}, ("1",), {"1"}]
PARAMETERS = {
    domain: {tool.name: list(tool.parameters["properties"]) for tool in tool_definitions(domain)} for domain in TABLES
}


class Shop:
    """A database on which calls run in turn, with valid values for the arguments that a test leaves out."""

    def __init__(self, domain):
        self.domain = domain
        self.start = self.database = Database.from_tables(TABLES[domain]())

    def call(self, name, /, **given):
        arguments = {key: VALID[key] for key in PARAMETERS[self.domain][name]} | given
        self.database, result = run_tool(self.domain, self.database, Call(name, arguments))
        assert (result.error is not None) == result.shown.startswith("Error: ")
        return result.shown

    def changes(self):
        return {difference.name: difference.ours for difference in self.database.differences(self.start)}


def plain_hash(database):
    return hashlib.sha256(json.dumps(database.tables(), sort_keys=True).encode()).hexdigest()


@pytest.mark.parametrize("domain", TABLES)
def test_no_argument_raises_or_changes_an_earlier_version(domain):
    shop = Shop(domain)
    before, wrote = plain_hash(shop.start), set()
    for name, parameters in PARAMETERS[domain].items():
        usual = {"order_id": "#D"} if "delivered" in name else {}
        for given in [{}, *({key: value} for key in parameters for value in ODD)]:
            shop.database = shop.start
            shop.call(name, **usual | given)
            if shop.database is not shop.start:
                wrote.add(name)
                assert shop.database.hash() == plain_hash(shop.database)
    assert plain_hash(shop.start) == before
    assert wrote == writing_tools(domain)


@pytest.mark.parametrize("domain", TABLES)
def test_comparing_agrees_with_the_hashes(domain):
    rng, shop, versions = random.Random(0), Shop(domain), []
    for _ in range(60):
        shop.database = shop.start
        for name in rng.choices(sorted(writing_tools(domain)), k=2):
            shop.call(name, **{rng.choice(PARAMETERS[domain][name]): rng.choice([1, 1.0, True, "#D", "card", []])})
        versions.append((shop.database, plain_hash(shop.database)))
    assert 5 < len({digest for _, digest in versions}) < 50
    for ours, our_hash in versions:
        for theirs, their_hash in versions:
            assert ours.matches(theirs) == (our_hash == their_hash)


@pytest.mark.parametrize(
    ("ours", "theirs", "same"),
    [
        (1, 1.0, False),
        (1, True, False),
        (0.0, -0.0, False),
        ([], {}, False),
        ([1, 2], [2, 1], False),
        ([None], [], False),
        ({"a": None}, {}, False),
        (float("nan"), float("nan"), True),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, True),
    ],
)
def test_values_compare_as_json_text_even_in_databases_loaded_apart(ours, theirs, same):
    first, second = (Shop("retail").start.with_fields(("users", "ann"), {"x": value}) for value in (ours, theirs))
    assert first.matches(second) == (first.hash() == second.hash()) == same


def test_a_booking_shares_all_that_it_does_not_change():
    shop = Shop("airline")
    shop.call("book_reservation")
    assert [(change.name, change.theirs) for change in shop.database.differences(shop.start)] == [
        (f"flights.F2.dates.{DAY}.available_seats.economy", 1),
        ("users.ann.reservations[1]", ABSENT),
        ("reservations.HATHAT", ABSENT),
    ]
    assert shop.database.get("flights", "F1") is shop.start.get("flights", "F1")
    after, before = (database.get("flights", "F2")["dates"] for database in (shop.database, shop.start))
    assert after["2024-05-21"] is before["2024-05-21"]


def test_searches_see_what_has_changed():
    shop = Shop("retail")
    assert shop.call("find_user_id_by_name_zip", zip="1") == "ann"
    shop.call("modify_user_address", zip="2")
    assert shop.call("find_user_id_by_name_zip", zip="1") == "Error: User not found"
    assert shop.call("find_user_id_by_name_zip", zip="2") == "ann"
    shop = Shop("airline")
    for seats in ([1, 1], [0, 1]):
        offers = json.loads(shop.call("search_direct_flight", origin=None))
        assert [offer["available_seats"]["economy"] for offer in offers] == seats
        shop.call("book_reservation")


def test_an_overnight_connection_is_compared_as_text():
    [[first, second]] = json.loads(Shop("airline").call("search_onestop_flight"))
    assert (first["date"], second["flight_number"], second["date"]) == (DAY, "F3", "2024-05-21")


def test_modified_items_all_get_the_last_variant_and_text_is_read_as_a_list():
    order = json.loads(Shop("retail").call("modify_pending_order_items", item_ids="11", new_item_ids=["2", "3"]))
    assert [(item["item_id"], item["price"]) for item in order["items"]] == [("2", 30.3), ("3", 30.3)]
    assert order["payment_history"][1]["amount"] == (20.2 - 10.1) + (30.3 - 10.1) != 30.3


def test_a_failed_call_keeps_what_it_had_already_paid():
    shop = Shop("airline")
    twice = [{"payment_id": "voucher", "amount": 50}] * 2
    assert shop.call("book_reservation", payment_methods=twice) == "Error: Certificate voucher can be used only once"
    assert shop.call("update_reservation_baggages", nonfree_baggages=0.25).startswith("Error: ")
    assert shop.changes() == {
        "users.ann.payment_methods.gift.amount": 137.5,
        "users.ann.payment_methods.voucher": ABSENT,
    }


def test_an_argument_that_is_stored_as_given_is_copied():
    shop, names = Shop("airline"), ["Bo"]
    shop.call("update_reservation_passengers", passengers=names)
    names.clear()
    assert shop.changes() == {"reservations.R.passengers[0]": "Bo"}


@pytest.mark.parametrize(
    ("name", "given", "shown"),
    [
        ("get_user_details", {"user_id": 7}, "Error: User 7 not found"),
        ("get_user_details", {"user_id": ["ann"]}, "Error: user_id must be text"),
        ("get_user_details", {"state": 1}, "Error: get_user_details has no parameter state"),
        ("search_direct_flight", {"origin": ["DEN"]}, "[]"),
        ("search_direct_flight", {"origin": "LAX", "date": []}, "[]"),
        ("search_direct_flight", {"origin": "DEN", "date": []}, "Error: date must be text"),
        ("book_reservation", {"user_id": "x", "flights": ["F1"]}, "Error: User x not found"),
        (
            "book_reservation",
            {"user_id": "x", "passengers": [ANN | {"dob": 1}]},
            "Error: passengers[0].dob must be text",
        ),
        ("book_reservation", {"nonfree_baggages": "0"}, "Error: nonfree_baggages must be a whole number"),
        ("book_reservation", {"insurance": True}, "Error: insurance must be one of yes, no"),
    ],
)
def test_a_wrong_type_fails_only_where_it_is_used(name, given, shown):
    assert Shop("airline").call(name, **given) == shown


@pytest.mark.parametrize(
    ("expression", "shown"),
    [
        ("-2 ** 2 // 3", "-2.0"),
        ("2 ** 2000 / 2 ** 1999", "2.0"),
        ("1 ** 9 ** 99 + 2 ** -9 ** 99", "1.0"),
        ("-0.001", "-0.0"),
        ("10. ** 308 * 10", "inf"),
        pytest.param("+".join("1" * 1500), "1500.0", id="long sum"),
        ("9 ** 9 ** 9 ** 9", "Error: A number in the expression is too large"),
        ("10 ** 400", "Error: A number in the expression is too large"),
        ("(-8) ** .5", "Error: The result is not a real number"),
        ("0 ** -1", "Error: The expression divides by zero"),
        ("...", "Error: The expression is not valid arithmetic"),
        ("() * 9 ** 99", "Error: The expression is not valid arithmetic"),
        ("1e3", "Error: Invalid characters in expression"),
        pytest.param("1" * 5001, "Error: The expression is longer than 5000 characters", id="too long"),
    ],
)
def test_calculate(expression, shown):
    assert Shop("retail").call("calculate", expression=expression) == shown


def test_a_text_format_can_list_the_fields_of_a_passenger():
    booking = tool_definitions("airline")[0]
    assert list(booking.parameters["properties"]["passengers"]["items"]["properties"]) == list(ANN)


def write_definitions(path, edit=lambda definitions: definitions):
    definitions = [
        {"type": "function", "function": {"name": tool.name} | tool.written | {"description": "Theirs."}}
        for tool in tool_definitions("airline")
    ]
    path.write_text(json.dumps(edit(definitions), indent=1))
    return definitions


@pytest.mark.parametrize("wrap", [list, lambda definitions: {"airline": definitions}])
def test_a_file_of_definitions_is_used_and_recognised_by_its_digest(tmp_path, monkeypatch, wrap):
    path = tmp_path / "tools.json"
    definitions = write_definitions(path, wrap)
    sent = [{"name": tool.name} | tool.written for tool in tool_definitions("airline", path)]
    assert sent == [definition["function"] for definition in definitions]
    assert tool_definitions("retail", path) == tool_definitions("retail")
    assert [tool_wording("airline"), tool_wording("retail", path)] == ["goldcall", "goldcall"]
    assert tool_wording("airline", path) == "custom"
    digest = hashlib.sha256(json.dumps(definitions, sort_keys=True).encode()).hexdigest()
    monkeypatch.setattr(tools._TOOLKITS["airline"], "original_digest", digest)
    assert tool_wording("airline", path) == "original"


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda definitions: {}, "not a list of OpenAI tool definitions"),
        (lambda definitions: definitions[1:], "each airline tool once, and no other: see book_reservation"),
        (lambda definitions: json.loads(json.dumps(definitions).replace('"expression"', '"x"')), "must be: expression"),
        (lambda definitions: json.loads(json.dumps(definitions).replace("#/$defs", "#/lost")), "leads nowhere"),
    ],
)
def test_a_file_of_other_tools_is_refused(tmp_path, edit, cause):
    write_definitions(tmp_path / "tools.json", edit)
    with pytest.raises(FileError, match=cause):
        tool_definitions("airline", tmp_path / "tools.json")


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ([], "not a tau2-bench database"),
        ({"users": {}}, "the tables must be"),
        (airline_tables() | {"reservations": {"R": {}}}, "needs a list of flights"),
    ],
)
def test_a_bad_database_is_refused(tmp_path, content, cause):
    (tmp_path / "db.json").write_text(json.dumps(content))
    with pytest.raises(FileError, match=cause):
        load_database(tmp_path)
