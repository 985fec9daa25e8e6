"""观云天气, a made-up weather app."""

import math
from typing import Any

from ..chinese import City, Day, day_at, days_ahead, live, one_of
from ..sandbox import State
from ..tool import api

SETS = ("chinese",)
TABLES: dict[str, Any] = {
    "climates": {
        city: dict(zip(("mean_temperature", "rainfall_mm", "best_season", "summary"), row, strict=True))
        for city, row in {
            "北京": (12.9, 532, "秋季", "春天多风，夏天炎热多雨，秋天晴朗，冬天干冷。"),
            "上海": (17.1, 1259, "春季", "四季分明，六月中旬入梅，夏末偶有台风，冬天湿冷。"),
            "广州": (22.4, 1801, "冬季", "夏长冬暖，三月常有回南天，四到九月多暴雨。"),
            "深圳": (23.3, 1933, "冬季", "全年温暖，日照充足，七到九月台风较多。"),
            "杭州": (17.5, 1438, "春季", "春天温润多雨，盛夏闷热，秋天桂花开时最干爽。"),
            "成都": (16.4, 871, "秋季", "多云雾，日照少，常下夜雨，冬天阴冷但少见雪。"),
            "西安": (14.3, 561, "秋季", "夏天干热，九月多连阴雨，冬天干冷，早晚温差大。"),
            "南京": (16.1, 1091, "秋季", "春秋短，冬夏长，夏天闷热，深秋适合赏叶。"),
            "武汉": (17.2, 1316, "春季", "夏天酷热潮湿，冬天阴冷，三月樱花开时最舒服。"),
            "昆明": (15.6, 979, "春季", "四季如春，紫外线强，昼夜温差大，雨水集中在夏天。"),
        }.items()
    }
}

_SKIES = ("晴朗", "多云", "阴天", "小雨", "阵雨")


def _usual(state: State, city: str, ahead: int = 0) -> float:
    """The city's usual temperature at that time of year: the warmer the city, the smaller its swing."""
    mean: float = state.read("climates")[city]["mean_temperature"]
    season = math.cos((state.today.timetuple().tm_yday + ahead - 200) / 365 * math.tau)
    return mean + (28 - mean) * season


def _city(state: State, city: str) -> str:
    return one_of(state.read("climates"), city, "城市")


@api(
    returns={"temperature": (float, "气温，摄氏度。"), "humidity": (int, "相对湿度，百分比。"), "sky": "天气现象。"},
    phrases=["现在外面多少度", "此刻的气温", "这会儿冷不冷热不热", "眼下在下雨吗", "当前湿度，潮不潮", "实况温度"],
    by_result=True,
)
def get_current_weather(state: State, city: City) -> dict[str, Any]:
    """观云天气：查询一个城市此刻的天气实况，包括气温和湿度。"""
    city = _city(state, city)
    return {
        "city": city,
        "temperature": round(_usual(state, city) + live(state, -4, 4, "temperature", city), 1),
        "humidity": round(live(state, 32, 96, "humidity", city)),
        "sky": _SKIES[int(live(state, 0, len(_SKIES), "sky", city))],
    }


@api(
    returns={
        "high": (float, "最高气温，摄氏度。"),
        "low": (float, "最低气温，摄氏度。"),
        "rain_chance": (int, "降水概率，百分比。"),
    },
    phrases=["明天天气怎么样", "后天会不会下雨", "下周最高最低多少度", "要不要带伞", "穿什么衣服合适", "会降温吗"],
    by_result=True,
)
def get_weather_forecast(state: State, city: City, date: Day) -> dict[str, Any]:
    """观云天气：查询一个城市今天起 15 天内某一天的天气预报，包括最高、最低气温和降水概率。"""
    city, ahead = _city(state, city), days_ahead(state, date, 0, 14)
    wet = live(state, 0, 1, "rain", city, ahead)
    return {
        "city": city,
        "date": day_at(state, ahead),
        "high": round(_usual(state, city, ahead) + live(state, 1, 8, "high", city, ahead), 1),
        "low": round(_usual(state, city, ahead) - live(state, 1, 8, "low", city, ahead), 1),
        "rain_chance": round(100 * wet),
        "sky": _SKIES[int(wet * len(_SKIES))],
    }


@api(
    returns={"aqi": (int, "空气质量指数。"), "pm25": (float, "PM2.5 浓度，微克每立方米。"), "level": "等级。"},
    phrases=["空气好不好", "有没有雾霾", "污染严重吗", "出门用不用戴口罩", "适合开窗通风或户外跑步吗", "AQI"],
    by_result=True,
)
def get_air_quality(state: State, city: City) -> dict[str, Any]:
    """观云天气：查询一个城市此刻的空气质量指数和 PM2.5 浓度。"""
    city = _city(state, city)
    aqi = round(live(state, 32, 200, "air", city))
    level = ("优", "良", "轻度污染", "中度污染")[(aqi - 1) // 50]
    return {"city": city, "aqi": aqi, "pm25": round(aqi * 0.71, 1), "level": level}


@api(
    returns={
        "mean_temperature": (float, "年平均气温，摄氏度。"),
        "rainfall_mm": (int, "年降水量，毫米。"),
        "best_season": "最适合旅游的季节。",
        "summary": "气候特点。",
    },
    phrases=["常年气候怎么样", "一年下多少雨", "全年平均温度", "什么季节去玩最好", "四季分明吗", "适不适合长住"],
    by_result=True,
)
def get_city_climate(state: State, city: City) -> dict[str, Any]:
    """观云天气：查询一个城市的气候概况，包括年平均气温、年降水量和最佳旅游季节。"""
    city = _city(state, city)
    return {"city": city, **state.read("climates")[city]}
