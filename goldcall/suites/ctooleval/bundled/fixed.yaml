version: 1
origin: model-written for goldcall, with made-up apps and data; none of it is CToolEval's
method: ctooleval
world: apps
dialogues:
  - id: kunming-rainfall
    turns:
      - user: 孩子地理作业问昆明一年能下多少毫米的雨，我哪知道啊，你给查查。
      - call: GetCityClimate
        arguments: {city: 昆明}
      - say: 昆明的年降水量是 979 毫米。
    expects: {kind: fixed, values: [979]}

  - id: guangzhou-season
    turns:
      - user: 一直想去趟广州，春夏秋冬挑哪个季节去最舒服？
      - call: GetCityClimate
        arguments: {city: 广州}
      - say: 冬季去广州最合适。
    expects: {kind: fixed, values: [[冬季, 冬天]]}

  - id: mean-temperatures
    turns:
      - user: 在西安和深圳之间犹豫去哪定居，两地的年均气温各是多少？
      - call: GetCityClimate
        arguments: {city: 西安}
      - call: GetCityClimate
        arguments: {city: 深圳}
      - say: 西安年均 14.3℃，深圳 23.3℃。
    expects: {kind: fixed, values: [14.3, 23.3]}

  - id: g8512-stops
    turns:
      - user: G8512 过了绵阳，下一站停哪？
      - call: GetTrainTimetable
        arguments: {train: G8512}
      - say: 下一站是汉中。
    expects: {kind: fixed, values: [汉中]}

  - id: g1207-first-class
    turns:
      - user: 老板出差只坐一等座，G1207 得多少钱？
      - call: GetTrainTimetable
        arguments: {train: G1207}
      - say: G1207 的一等座是 1035 元。
    expects: {kind: fixed, values: [1035]}

  - id: g5027-duration
    turns:
      - user: G5027 从头坐到尾一共多少分钟啊
      - call: GetTrainTimetable
        arguments: {train: G5027}
      - say: 全程 236 分钟。
    expects: {kind: fixed, values: [[236, 3小时56分]]}

  - id: cheapest-to-shanghai
    turns:
      - user: 后天从北京去上海，高铁哪趟最省钱？车次和价钱告诉我。
      - call: SearchTrains
        arguments: {origin: 北京, destination: 上海, date: today + 2 days}
      - say: G1233 最便宜，二等座 553 元。
    expects: {kind: fixed, values: [G1233, 553]}

  - id: evening-train
    turns:
      - user: 明天下了班才能从上海动身去杭州，傍晚有车吗？车次是多少？
      - call: SearchTrains
        arguments: {origin: 上海, destination: 杭州, date: today + 1 day}
      - say: 有，G7389，18:40 发车。
    expects: {kind: fixed, values: [G7389]}

  - id: dads-train
    turns:
      - user: 我之前给我爸林建国买了张票，车次是多少来着？
      - call: ListTrainTickets
      - say: 是 G8512，成都到西安。
    expects: {kind: fixed, values: [G8512]}

  - id: my-train-stop
    turns:
      - user: 林晓名下那张火车票，那趟车半路会在哪个城市停一下？
      - call: ListTrainTickets
      - call: GetTrainTimetable
        arguments: {train: G7351}
      - say: G7351 中途停嘉兴。
    expects: {kind: fixed, values: [嘉兴]}

  - id: museum-ticket
    turns:
      - user: 江湾科技馆进去一个人要花多少钱？
      - call: GetPlaceInfo
        arguments: {place: 江湾科技馆}
      - say: 门票每人 60 元。
    expects: {kind: fixed, values: [60]}

  - id: old-street-address
    turns:
      - user: 司机问我青石古街的门牌号，快帮我看一眼
      - call: GetPlaceInfo
        arguments: {place: 青石古街}
      - say: 在状元巷 37 号。
    expects: {kind: fixed, values: [状元巷37号]}

  - id: two-tickets
    turns:
      - user: 上午爬望岳山，下午逛云栖湿地公园，一个人两处门票加起来多少？
      - call: GetPlaceInfo
        arguments: {place: 望岳山}
      - call: GetPlaceInfo
        arguments: {place: 云栖湿地公园}
      - say: 望岳山 75 元，湿地公园 45 元，一共 120 元。
    expects: {kind: fixed, values: [120]}

  - id: airport-drive
    turns:
      - user: 我从银杏广场开车去临江机场，一般得留多少分钟？
      - call: PlanRoute
        arguments: {origin: 银杏广场, destination: 临江机场, mode: 驾车}
      - say: 通常要 47 分钟。
    expects: {kind: fixed, values: [47]}

  - id: bike-distance
    turns:
      - user: 想从青石古街蹬自行车去江湾科技馆，这一路有几公里？
      - call: PlanRoute
        arguments: {origin: 青石古街, destination: 江湾科技馆, mode: 骑行}
      - say: 全程 7 公里。
    expects: {kind: fixed, values: [[7, 七公里]]}

  - id: who-sings
    turns:
      - user: 满脑子都是《霓虹候鸟》的调调，就是想不起来谁唱的了
      - call: SearchSongs
        arguments: {keyword: 霓虹候鸟}
      - say: 是白昼电台唱的。
    expects: {kind: fixed, values: [白昼电台]}

  - id: which-album
    turns:
      - user: 《长亭又一年》出自哪张专辑？是几几年的歌？
      - call: SearchSongs
        arguments: {keyword: 长亭又一年}
      - say: 出自《故人辞》，2020 年发行。
    expects: {kind: fixed, values: [故人辞, 2020]}

  - id: debut-year
    turns:
      - user: 唐小满算新人吗，她什么时候出的道？
      - call: GetArtistProfile
        arguments: {artist: 唐小满}
      - say: 她 2021 年出道。
    expects: {kind: fixed, values: [2021]}

  - id: singer-hometown
    turns:
      - user: 唱《晚风渡口》的那位，老家是哪儿的呀？
      - call: SearchSongs
        arguments: {keyword: 晚风渡口}
      - call: GetArtistProfile
        arguments: {artist: 苏见青}
      - say: 是苏见青，大理人。
    expects: {kind: fixed, values: [大理]}

  - id: bedtime-songs
    turns:
      - user: 我那个“睡前”歌单都放了些啥？
      - call: GetPlaylist
        arguments: {playlist: 睡前}
      - say: 有《凌晨的海》和《檐下雪》。
    expects: {kind: fixed, values: [凌晨的海, 檐下雪]}

  - id: running-song-year
    turns:
      - user: 我“跑步”歌单里只有一首歌，它是哪年发的？
      - call: GetPlaylist
        arguments: {playlist: 跑步}
      - call: SearchSongs
        arguments: {keyword: 逆风奔跑}
      - say: 《逆风奔跑》是 2023 年发行的。
    expects: {kind: fixed, values: [2023]}

  - id: backpack-weight
    turns:
      - user: 远岫那款登山背包空包多少克？太沉我可背不动。
      - call: SearchProducts
        arguments: {keyword: 登山背包}
      - call: GetProductSpecs
        arguments: {product_id: P7714}
      - say: 空包重 1180 克。
    expects: {kind: fixed, values: [[1180, 1.18]]}

  - id: cooker-warranty
    turns:
      - user: 禾木电饭煲要是用坏了，厂家管修几个月？
      - call: SearchProducts
        arguments: {keyword: 电饭煲}
      - call: GetProductSpecs
        arguments: {product_id: P3057}
      - say: 保修 36 个月。
    expects: {kind: fixed, values: [[36, 三年, 3年]]}

  - id: lamp-origin
    turns:
      - user: 编号 P5473 的商品产地是哪里？
      - call: GetProductSpecs
        arguments: {product_id: P5473}
      - say: 小鹿护眼台灯产自中山。
    expects: {kind: fixed, values: [中山]}

  - id: whats-in-cart
    turns:
      - user: 结账前确认一下，我购物车里除了键盘还有啥？
      - call: ViewCart
      - say: 还有两个青竹保温杯。
    expects: {kind: fixed, values: [保温杯]}

  - id: roast-duck-price
    turns:
      - user: 炉边人家一只果木烤鸭卖多少？
      - call: GetRestaurantMenu
        arguments: {restaurant: 炉边人家}
      - say: 果木烤鸭 218 元。
    expects: {kind: fixed, values: [218]}

  - id: dim-sum-bill
    turns:
      - user: 在潮生记点一笼虾饺皇加一碗艇仔粥，总共得几块钱？
      - call: GetRestaurantMenu
        arguments: {restaurant: 潮生记}
      - say: 虾饺皇 38 元，艇仔粥 21 元，共 59 元。
    expects: {kind: fixed, values: [59]}

  - id: hotpot-per-head
    turns:
      - user: 到成都了！想整顿火锅，去哪家，一个人大概吃多少钱？
      - call: SearchRestaurants
        arguments: {city: 成都, cuisine: 火锅}
      - say: 可以去沸城老灶，人均 126 元。
    expects: {kind: fixed, values: [沸城老灶, 126]}

  - id: best-signature
    turns:
      - user: 杭州口碑最好的那家餐厅，拿手菜是哪一道？
      - call: SearchRestaurants
        arguments: {city: 杭州}
      - call: GetRestaurantMenu
        arguments: {restaurant: 桂语小馆}
      - say: 评分最高的是桂语小馆，招牌菜是龙井虾仁。
    expects: {kind: fixed, values: [龙井虾仁]}

  - id: forgot-restaurant
    turns:
      - user: 瞧我这记性，后天晚上的饭局我订的是哪家店？
      - call: ListTableBookings
      - say: 是桂语小馆，18:30，四位。
    expects: {kind: fixed, values: [桂语小馆]}

  - id: three-year-rate
    turns:
      - user: 手头有笔闲钱打算存三年死期，现在利率给到多少？
      - call: GetDepositRate
        arguments: {months: 36}
      - say: 三年期的年利率是 2.05%。
    expects: {kind: fixed, values: [2.05]}

  - id: fund-manager
    turns:
      - user: 长青红利是谁在管？每年收百分之几的管理费？
      - call: GetFundProfile
        arguments: {fund: 长青红利}
      - say: 基金经理是贺文川，年管理费率 0.85%。
    expects: {kind: fixed, values: [贺文川, 0.85]}

  - id: meeting-room
    turns:
      - user: 明早的项目周会在哪间屋开？
      - call: ListEvents
        arguments: {date: today + 1 day}
      - say: 在启明会议室。
    expects: {kind: fixed, values: [启明]}

  - id: yesterday-meeting
    turns:
      - user: 写周报呢，我昨天下午的日程是啥来着？
      - call: ListEvents
        arguments: {date: today - 1 day}
      - say: 昨天 15:00 是供应商面谈。
    expects: {kind: fixed, values: [供应商]}

  - id: heater-setting
    turns:
      - user: 洗澡水总觉得不够烫，家里热水器眼下设的是几度？
      - call: ListHomeDevices
      - say: 热水器设定的是 48℃。
    expects: {kind: fixed, values: [48]}
