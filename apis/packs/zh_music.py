"""听澜音乐, a made-up music app with made-up singers and songs."""

from typing import Annotated, Any

from ..chinese import live, mentions, one_of, shown
from ..sandbox import State
from ..tool import ApiError, Arg, api

SETS = ("chinese",)
TABLES: dict[str, Any] = {
    "songs": {
        title: dict(zip(("artist", "album", "year", "genre"), row, strict=True))
        for title, row in {
            "晚风渡口": ("苏见青", "南方来信", 2019, "民谣"),
            "旧站台": ("苏见青", "慢车", 2022, "民谣"),
            "霓虹候鸟": ("白昼电台", "不眠城", 2021, "摇滚"),
            "逆风奔跑": ("白昼电台", "出发吧", 2023, "摇滚"),
            "檐下雪": ("闻笙", "山月集", 2018, "古风"),
            "长亭又一年": ("闻笙", "故人辞", 2020, "古风"),
            "橘子汽水味": ("唐小满", "夏日便利店", 2024, "流行"),
            "凌晨的海": ("陆知遥", "深蓝练习曲", 2017, "轻音乐"),
        }.items()
    },
    "artists": {
        "苏见青": {"hometown": "大理", "debut": 2015, "about": "民谣歌手，一把木吉他，多写小城和离别，嗓音低而暖。"},
        "白昼电台": {"hometown": "武汉", "debut": 2016, "about": "四人摇滚乐队，合成器配失真吉他，以现场感染力见长。"},
        "闻笙": {"hometown": "扬州", "debut": 2013, "about": "古风歌手，自幼学琵琶，擅长戏腔，歌词多化用宋词。"},
        "唐小满": {"hometown": "厦门", "debut": 2021, "about": "流行唱作人，曲风轻快，多写校园和夏天。"},
        "陆知遥": {"hometown": "青岛", "debut": 2011, "about": "钢琴演奏者，作品没有人声，常混入海浪的录音。"},
    },
    "playlists": {"通勤": ["旧站台", "霓虹候鸟"], "跑步": ["逆风奔跑"], "睡前": ["凌晨的海", "檐下雪"]},
}

Playlist = Annotated[str, Arg("歌单的名字。")]
Song = Annotated[str, Arg("歌名。")]


def _playlist(state: State, name: str) -> str:
    return one_of(state.read("playlists"), name.removesuffix("歌单"), "歌单")


@api(
    returns={"songs": (list, "每首歌的歌名、歌手、专辑、发行年份和曲风。")},
    phrases=["这首歌是谁唱的", "收在哪张专辑", "哪一年发行的", "他唱过什么歌", "推荐几首民谣摇滚古风", "想听歌"],
    by_result=True,
)
def search_songs(state: State, keyword: Annotated[str, Arg("歌名、歌手、专辑或曲风。")]) -> dict[str, Any]:
    """听澜音乐：按歌名、歌手、专辑或曲风搜索歌曲。"""
    songs = [{"title": title, **row} for title, row in state.read("songs").items()]
    if not (found := [song for song in songs if mentions(keyword, *map(str, song.values()))]):
        raise ApiError(f"没有搜到{shown(keyword)}，请只填歌名、歌手、专辑或曲风。")
    return {"songs": found}


@api(
    returns={"hometown": "家乡。", "debut": (int, "出道年份。"), "about": "简介。"},
    phrases=["这个歌手是哪里人", "哪年出道的", "介绍一下这支乐队", "唱歌是什么风格", "歌手的老家和经历"],
    by_result=True,
    keys_of="artists",
)
def get_artist_profile(state: State, artist: Annotated[str, Arg("歌手或乐队的名字。")]) -> dict[str, Any]:
    """听澜音乐：查看歌手或乐队的资料。"""
    name = one_of(state.read("artists"), artist, "歌手", listed=False)
    return {"artist": name, **state.read("artists")[name]}


@api(
    returns={"chart": (list, "前三名的名次、歌名、歌手和正在收听的人数。")},
    phrases=["现在最火的歌", "排行榜第一名", "大家都在听什么", "榜首是哪首", "热门歌曲排名"],
)
def get_music_chart(state: State) -> dict[str, Any]:
    """听澜音乐：查看此刻的热歌榜。"""
    songs = state.read("songs")
    listeners = {title: round(live(state, 1000, 9999, "chart", title)) for title in songs}
    best = sorted(songs, key=lambda title: -listeners[title])[:3]
    return {
        "chart": [
            {"rank": rank, "title": title, "artist": songs[title]["artist"], "listeners": listeners[title]}
            for rank, title in enumerate(best, 1)
        ]
    }


@api(
    returns={"songs": (list, "歌单里的歌名。")},
    phrases=["我的歌单里有哪些歌", "收藏了什么歌", "歌单里有几首", "看看播放列表"],
    by_result=True,
)
def get_playlist(state: State, playlist: Playlist) -> dict[str, Any]:
    """听澜音乐：查看用户的一个歌单。"""
    name = _playlist(state, playlist)
    return {"playlist": name, "songs": state.read("playlists")[name]}


@api(
    returns={"playlist": "歌单。", "song": "加入的歌。"},
    phrases=["把这首歌加到歌单", "收藏这首歌", "存进播放列表", "放到我的歌单里"],
    writes=True,
    by_result=True,
)
def add_to_playlist(state: State, playlist: Playlist, song: Song) -> dict[str, str]:
    """听澜音乐：把一首歌加入用户的歌单。"""
    name, title = _playlist(state, playlist), one_of(state.read("songs"), song, "歌曲", listed=False)
    if title in (held := state.read("playlists")[name]):
        raise ApiError(f"《{title}》已经在这个歌单里了。")
    state.edit("playlists")[name] = sorted([*held, title])
    return {"playlist": name, "song": title}


@api(
    returns={"playlist": "歌单。", "song": "移出的歌。"},
    phrases=["从歌单里删掉这首歌", "听腻了，去掉吧", "取消收藏", "不想再听到它"],
    writes=True,
    by_result=True,
)
def remove_from_playlist(state: State, playlist: Playlist, song: Song) -> dict[str, str]:
    """听澜音乐：把一首歌移出用户的歌单。"""
    name = _playlist(state, playlist)
    title = one_of(state.read("playlists")[name], song, "歌单里的歌曲", listed=False)
    state.edit("playlists")[name].remove(title)
    return {"playlist": name, "song": title}
