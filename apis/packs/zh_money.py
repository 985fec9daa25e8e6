"""丰年理财, a made-up finance app. Its companies, funds and prices are made up."""

from typing import Annotated, Any

from ..chinese import Day, day_at, days_ahead, live, one_of, plain, settled
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("chinese",)
TABLES: dict[str, Any] = {
    "shares": {"澜江电力": 18.4, "北辰芯科": 126.0, "禾丰乳业": 43.5, "远帆航运": 9.7},
    "currencies": {"美元": 712.0, "欧元": 776.0, "日元": 4.8, "港币": 91.0, "英镑": 908.0},
    "deposit_rates": {"3": 1.15, "6": 1.35, "12": 1.55, "24": 1.65, "36": 2.05},
    "funds": {
        "稳溪债券": {"manager": "顾明远", "fee": 0.35, "risk": "中低", "about": "主要持有国债和高等级信用债，波动小。"},
        "启航科技": {"manager": "沈若岚", "fee": 1.25, "risk": "高", "about": "重仓芯片和软件，曾一年回撤三成。"},
        "长青红利": {"manager": "贺文川", "fee": 0.85, "risk": "中", "about": "持有高分红的电力和银行股，每季分红。"},
    },
}

_CODES = {"usd": "美元", "美金": "美元", "eur": "欧元", "jpy": "日元", "hkd": "港币", "港元": "港币", "gbp": "英镑"}


def _price(state: State, usual: float, spread: float, what: str, date: str | None) -> tuple[str, float]:
    """Today's price moves by the minute; an earlier day's is its close, whatever the clock."""
    ahead = days_ahead(state, date, -365, 0) if date else 0
    day, read = day_at(state, ahead), settled if ahead else live
    return day, round(usual * read(state, 1 - spread, 1 + spread, what, day), 2)


@api(
    returns={"price": (float, "股价，元。")},
    phrases=["股票现在多少钱一股", "涨了还是跌了", "昨天的收盘价", "看看行情", "我买的股票怎么样了"],
    by_result=True,
    keys_of="shares",
)
def get_stock_price(
    state: State, company: Annotated[str, Arg("股票名称。")], date: Day | None = None
) -> dict[str, Any]:
    """丰年理财：查询股票的最新股价；填了日期则查那一天的收盘价。"""
    name = one_of(state.read("shares"), company, "股票")
    day, price = _price(state, state.read("shares")[name], 0.12, name, date)
    return {"company": name, "date": day, "price": price}


@api(
    returns={"cny_per_100": (float, "100 单位外币折合的人民币，元。")},
    phrases=["能换多少人民币", "外汇牌价", "出国换钱", "兑换外币划算吗", "今天的汇率"],
    by_result=True,
    keys_of="currencies",
)
def get_exchange_rate(
    state: State, currency: Annotated[str, Arg("外币名称，如“英镑”。")], date: Day | None = None
) -> dict[str, Any]:
    """丰年理财：查询外币兑人民币的最新汇率；填了日期则查那一天的汇率。"""
    name = one_of(state.read("currencies"), _CODES.get(plain(currency), currency), "币种")
    day, rate = _price(state, state.read("currencies")[name], 0.05, name, date)
    return {"currency": name, "date": day, "cny_per_100": rate}


@api(
    returns={"price": (float, "每克的价格，元。")},
    phrases=["黄金多少钱一克", "金价涨了吗", "想买点金子金条", "贵金属行情"],
    by_result=True,
)
def get_gold_price(state: State, date: Day | None = None) -> dict[str, Any]:
    """丰年理财：查询最新金价；填了日期则查那一天的收盘价。"""
    day, price = _price(state, 640, 0.08, "gold", date)
    return {"date": day, "price": price}


@api(
    returns={"annual_rate": (float, "年利率，百分比。")},
    phrases=["存定期利息多少", "存一年三年的利率", "钱存银行划算吗", "半年期存款"],
    by_result=True,
)
def get_deposit_rate(state: State, months: Annotated[int, Arg("存期，以月计。")]) -> dict[str, Any]:
    """丰年理财：查询定期存款的年利率。"""
    rates = state.read("deposit_rates")
    if str(months) not in rates:
        raise ApiError(f"存期只能是 {'、'.join(rates)} 个月。")
    return {"months": months, "annual_rate": rates[str(months)]}


@api(
    returns={"manager": "基金经理。", "fee": (float, "年管理费率，百分比。"), "risk": "风险等级。", "about": "简介。"},
    phrases=["这只基金怎么样", "基金经理是谁", "管理费多少", "风险大不大", "主要投什么", "适不适合我买"],
    by_result=True,
    keys_of="funds",
)
def get_fund_profile(state: State, fund: Annotated[str, Arg("基金名称。")]) -> dict[str, Any]:
    """丰年理财：查看一只基金的经理、费率、风险等级和投资方向。"""
    name = one_of(state.read("funds"), fund.removesuffix("基金"), "基金")
    return {"fund": name, **state.read("funds")[name]}
