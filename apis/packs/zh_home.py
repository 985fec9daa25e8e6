"""Made-up Chinese apps for home life: a smart home, a calendar and music."""

from typing import Annotated, Any

from ..sandbox import State
from ..signature import Arg
from ..tool import ApiError
from . import ToolDomain
from . import zh_common as zh

# 栖居智家, a made-up smart home.

ZH_HOME = ToolDomain("zh_home", sets=["chinese"], by_result=True)

Device = Annotated[str, Arg("设备的名字，带上房间，如“卧室灯”。")]


def _find_device(state: State, name: str) -> tuple[str, Any]:
    return zh.Table("appliances", "设备").find(state, name.replace("的", ""))


@ZH_HOME.api(
    returns={"devices": (dict, "每台设备是否开着，以及设定的温度。")}, search_table="appliances", by_result=False
)
def list_home_devices(state: State) -> dict[str, Any]:
    """栖居智家：查看家里各台设备的开关状态和设定温度。"""
    return {"devices": state.read("appliances")}


@ZH_HOME.api(
    returns={"on": (bool, "现在是否开着。"), "was_on": (bool, "原来是否开着。")}, writes=True, search_table="appliances"
)
def switch_home_device(
    state: State, device: Device, on: Annotated[bool, Arg("true 为打开，false 为关闭。")]
) -> dict[str, Any]:
    """栖居智家：打开或关闭家里的一台设备。"""
    name, row = _find_device(state, device)
    was = row["on"]
    state.edit("appliances")[name]["on"] = on
    return {"device": name, "on": on, "was_on": was}


@ZH_HOME.api(returns={"temperature": (int, "现在的设定温度。"), "was": (int, "原来的设定温度。")}, writes=True)
def set_device_temperature(
    state: State, device: Device, temperature: Annotated[int, Arg("摄氏度。")]
) -> dict[str, Any]:
    """栖居智家：设定空调或热水器的温度，不改变开关状态。"""
    name, row = _find_device(state, device)
    if (was := row.get("temperature")) is None:
        raise ApiError(f"{name}不能设定温度。")
    least, most = (35, 70) if name == "热水器" else (16, 30)
    zh.require_range(temperature, least, most, f"{name}的温度")
    state.edit("appliances")[name]["temperature"] = temperature
    return {"device": name, "temperature": temperature, "was": was}


@ZH_HOME.api(returns={"kwh": (float, "用电量，度。"), "cost": (float, "电费，元。")})
def get_power_usage(state: State, date: zh.Day) -> dict[str, Any]:
    """栖居智家：查询家里某一天的用电量和电费；今天的算到此刻为止。"""
    ahead = zh.days_from_today(state, date, -365, 0)
    elapsed = 1 if ahead else (state.now.hour * 60 + state.now.minute + 1) / 1440
    used = round(elapsed * zh.draw_value(state, 6, 24, "power", zh.date_after(state, ahead)), 2)
    return {"date": zh.date_after(state, ahead), "kwh": used, "cost": round(used * 0.56, 2)}


# 拾光日历, a made-up calendar.

ZH_CALENDAR = ToolDomain("zh_calendar", sets=["chinese"], by_result=True)

Event = Annotated[str, Arg("日程编号，可通过查看某一天的日程得到。")]


def _find_event(state: State, event_id: str) -> dict[str, Any]:
    id_, row = zh.Table("events", "日程编号", list_choices=False).find(state, event_id)
    return {"event_id": id_, "date": zh.date_after(state, row["ahead"]), **zh.pick(row, "time", "title", "place")}


@ZH_CALENDAR.api(returns={"events": (list, "每条日程的编号、时刻、标题和地点，按先后排列。")})
def list_events(state: State, date: zh.Day) -> dict[str, Any]:
    """拾光日历：查看用户某一天的日程。"""
    ahead = zh.days_from_today(state, date, -365, 365)
    events = [_find_event(state, id_) for id_, row in state.read("events").items() if row["ahead"] == ahead]
    return {
        "date": zh.date_after(state, ahead),
        "events": sorted(events, key=lambda row: (row["time"], row["event_id"])),
    }


@ZH_CALENDAR.api(returns={"event_id": "日程编号。"}, writes=True, by_result=False)
def create_event(
    state: State,
    date: zh.Day,
    time: zh.Hour,
    title: Annotated[str, Arg("要做的事。", "prose")],
    place: Annotated[str, Arg("地点，可以不填。")] = "",
) -> dict[str, Any]:
    """拾光日历：新建一条日程，到时会提醒用户。"""
    ahead, time, title = (
        zh.days_from_today(state, date, -365, 365),
        zh.require_time(time),
        zh.require_text(title, "标题"),
    )
    if (id_ := zh.make_id("E", ahead, time)) in state.read("events"):
        raise ApiError("那个时间已经有一条日程了。")
    state.edit("events")[id_] = {"ahead": ahead, "time": time, "title": title, "place": place.strip()}
    return {"event_id": id_, "date": zh.date_after(state, ahead), "time": time}


@ZH_CALENDAR.api(returns={"event_id": "改期后的新编号。", "was": (dict, "原来的日期和时刻。")}, writes=True)
def move_event(state: State, event_id: Event, date: zh.Day, time: zh.Hour) -> dict[str, Any]:
    """拾光日历：把一条日程改到另一个日期或时刻。"""
    was = _find_event(state, event_id)
    moved = create_event(state, date, time, was["title"], was["place"])
    del state.edit("events")[was["event_id"]]
    return {**moved, "was": zh.pick(was, "date", "time")}


@ZH_CALENDAR.api(returns={"event_id": "已删除的日程编号。"}, writes=True)
def delete_event(state: State, event_id: Event) -> dict[str, Any]:
    """拾光日历：删除一条日程。"""
    event = _find_event(state, event_id)
    del state.edit("events")[event["event_id"]]
    return event


# 听澜音乐, a made-up music app with made-up singers and songs.

ZH_MUSIC = ToolDomain("zh_music", sets=["chinese"], by_result=True)

Playlist = Annotated[str, Arg("歌单的名字。")]
Song = Annotated[str, Arg("歌名。")]


def _find_playlist(state: State, name: str) -> tuple[str, list[str]]:
    return zh.Table("playlists", "歌单").find(state, name.removesuffix("歌单"))


@ZH_MUSIC.api(returns={"songs": (list, "每首歌的歌名、歌手、专辑、发行年份和曲风。")})
def search_songs(state: State, keyword: Annotated[str, Arg("歌名、歌手、专辑或曲风。")]) -> dict[str, Any]:
    """听澜音乐：按歌名、歌手、专辑或曲风搜索歌曲。"""
    songs = [{"title": title, **row} for title, row in state.read("songs").items()]
    if not (found := [song for song in songs if zh.matches_keywords(keyword, *map(str, song.values()))]):
        raise ApiError(f"没有搜到{zh.quote(keyword)}，请只填歌名、歌手、专辑或曲风。")
    return {"songs": found}


@ZH_MUSIC.api(returns={"hometown": "家乡。", "debut": (int, "出道年份。"), "about": "简介。"}, search_table="artists")
def get_artist_profile(state: State, artist: Annotated[str, Arg("歌手或乐队的名字。")]) -> dict[str, Any]:
    """听澜音乐：查看歌手或乐队的资料。"""
    name, row = zh.Table("artists", "歌手", list_choices=False).find(state, artist)
    return {"artist": name, **row}


@ZH_MUSIC.api(returns={"chart": (list, "前三名的名次、歌名、歌手和正在收听的人数。")}, by_result=False)
def get_music_chart(state: State) -> dict[str, Any]:
    """听澜音乐：查看此刻的热歌榜。"""
    songs = state.read("songs")
    listeners = {title: round(zh.draw_current(state, 1000, 9999, "chart", title)) for title in songs}
    best = sorted(songs, key=lambda title: -listeners[title])[:3]
    chart = [
        {"rank": rank, "title": title, "artist": songs[title]["artist"], "listeners": listeners[title]}
        for rank, title in enumerate(best, 1)
    ]
    return {"chart": chart}


@ZH_MUSIC.api(returns={"songs": (list, "歌单里的歌名。")})
def get_playlist(state: State, playlist: Playlist) -> dict[str, Any]:
    """听澜音乐：查看用户的一个歌单。"""
    name, titles = _find_playlist(state, playlist)
    return {"playlist": name, "songs": titles}


@ZH_MUSIC.api(returns={"playlist": "歌单。", "song": "加入的歌。"}, writes=True)
def add_to_playlist(state: State, playlist: Playlist, song: Song) -> dict[str, str]:
    """听澜音乐：把一首歌加入用户的歌单。"""
    name, titles = _find_playlist(state, playlist)
    if (title := zh.match_name(state.read("songs"), song, "歌曲", list_choices=False)) in titles:
        raise ApiError(f"《{title}》已经在这个歌单里了。")
    state.edit("playlists")[name] = sorted([*titles, title])
    return {"playlist": name, "song": title}


@ZH_MUSIC.api(returns={"playlist": "歌单。", "song": "移出的歌。"}, writes=True)
def remove_from_playlist(state: State, playlist: Playlist, song: Song) -> dict[str, str]:
    """听澜音乐：把一首歌移出用户的歌单。"""
    name, titles = _find_playlist(state, playlist)
    title = zh.match_name(titles, song, "歌单里的歌曲", list_choices=False)
    state.edit("playlists")[name].remove(title)
    return {"playlist": name, "song": title}
