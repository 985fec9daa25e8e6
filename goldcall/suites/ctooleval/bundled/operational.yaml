version: 1
origin: model-written for goldcall, with made-up apps and data; none of it is CToolEval's
method: ctooleval
world: apps
dialogues:
  - id: ticket-tomorrow
    turns:
      - user: 给周婷买张明天 G6115 的票，二等座就行。
      - call: BookTrainTicket
        arguments: {train: G6115, date: today + 1 day, passenger: 周婷, seat: 二等座}
      - say: 已为周婷买好明天 G6115 的二等座。
    expects: {kind: operational}

  - id: first-class-monday
    turns:
      - user: 下周一的 G1246，一等座，乘车人赵一鸣，麻烦出票。
      - call: BookTrainTicket
        arguments: {train: G1246, date: monday + 7 days, passenger: 赵一鸣, seat: 一等座}
      - say: 已出票：下周一 G1246 一等座，赵一鸣。
    expects: {kind: operational}

  - id: earliest-train
    turns:
      - user: 我叫孙浩，后天北京去上海，挑最早那班给我订个二等座。
      - call: SearchTrains
        arguments: {origin: 北京, destination: 上海, date: today + 2 days}
      - call: BookTrainTicket
        arguments: {train: G1207, date: today + 2 days, passenger: 孙浩, seat: 二等座}
      - say: 已订好后天 7:20 的 G1207。
    expects: {kind: operational}

  - id: couple-tickets
    turns:
      - user: 大后天 D1936，我和我爱人各来一张二等座，名字是何军、马丽。
      - call: BookTrainTicket
        arguments: {train: D1936, date: today + 3 days, passenger: 何军, seat: 二等座}
      - call: BookTrainTicket
        arguments: {train: D1936, date: today + 3 days, passenger: 马丽, seat: 二等座}
      - say: 何军和马丽的票都买好了。
    expects: {kind: operational}

  - id: refund-dad
    turns:
      - user: 我爸西安去不成了，林建国那张车票给退了吧。
      - call: ListTrainTickets
      - call: RefundTrainTicket
        arguments: {ticket_id: T1028125642}
      - say: 已退票，退款 421 元。
    expects: {kind: operational}

  - id: change-ticket
    turns:
      - user: 林晓去杭州的票想改签：原来那张退掉，重买同一天 G7389 的二等座。
      - call: ListTrainTickets
      - call: RefundTrainTicket
        arguments: {ticket_id: T3451279842}
      - call: BookTrainTicket
        arguments: {train: G7389, date: today + 3 days, passenger: 林晓, seat: 二等座}
      - say: 原票已退，改成了同一天 18:40 的 G7389。
    expects: {kind: operational}

  - id: table-tomorrow
    turns:
      - user: 明晚七点梧桐里，三位，帮我把位子占上。
      - call: BookTable
        arguments: {restaurant: 梧桐里, date: today + 1 day, time: "19:00", people: 3}
      - say: 已订好明晚 19:00 梧桐里的三人位。
    expects: {kind: operational}

  - id: birthday-lunch
    turns:
      - user: 下周六姥姥过寿，中午十一点半在炉边人家订一桌，十二口人。
      - call: BookTable
        arguments: {restaurant: 炉边人家, date: monday + 12 days, time: "11:30", people: 12}
      - say: 已订好下周六 11:30 的十二人位。
    expects: {kind: operational}

  - id: sichuan-dinner
    turns:
      - user: 成都找家川菜馆，后天傍晚六点，我们五个人过去，直接订上。
      - call: SearchRestaurants
        arguments: {city: 成都, cuisine: 川菜}
      - call: BookTable
        arguments: {restaurant: 红椒巷, date: today + 2 days, time: "18:00", people: 5}
      - say: 已订好红椒巷，后天 18:00，五位。
    expects: {kind: operational}

  - id: cancel-dim-sum
    turns:
      - user: 亲戚不来了，潮生记那桌帮我撤了。
      - call: ListTableBookings
      - call: CancelTableBooking
        arguments: {booking_id: R2303422129}
      - say: 潮生记的订座已取消。
    expects: {kind: operational}

  - id: more-guests
    turns:
      - user: 桂语小馆那顿多了两个人，把原来的订座取消，按原时间重新订。
      - call: ListTableBookings
      - call: CancelTableBooking
        arguments: {booking_id: R4204536706}
      - call: BookTable
        arguments: {restaurant: 桂语小馆, date: today + 2 days, time: "18:30", people: 6}
      - say: 已改成后天 18:30，六位。
    expects: {kind: operational}

  - id: table-and-reminder
    turns:
      - user: 三天后中午十二点在湖畔面家订两个人的座，日历上同一时间也记一条“同学聚餐”。
      - call: BookTable
        arguments: {restaurant: 湖畔面家, date: today + 3 days, time: "12:00", people: 2}
      - call: CreateEvent
        arguments: {date: today + 3 days, time: "12:00", title: 同学聚餐}
      - say: 座位订好了，日程也记上了。
    expects: {kind: operational}

  - id: pay-rent
    turns:
      - user: 后天上午十点叫我交房租，不然又得忘。
      - call: CreateEvent
        arguments: {date: today + 2 days, time: "10:00", title: 交房租}
      - say: 好的，后天 10:00 提醒你交房租。
    expects: {kind: operational}

  - id: parents-evening
    turns:
      - user: 下周四下午三点半开家长会，给我排进日程里。
      - call: CreateEvent
        arguments: {date: monday + 10 days, time: "15:30", title: 家长会}
      - say: 已记下：下周四 15:30 家长会。
    expects: {kind: operational}

  - id: in-ten-days
    turns:
      - user: 十天以后早上八点一刻体检，记上。
      - call: CreateEvent
        arguments: {date: today + 10 days, time: "08:15", title: 体检}
      - say: 已记下十天后 8:15 的体检。
    expects: {kind: operational}

  - id: move-dentist
    turns:
      - user: 明天看牙赶不上了，日程往后顺延一天，钟点不变。
      - call: ListEvents
        arguments: {date: today + 1 day}
      - call: MoveEvent
        arguments: {event_id: E3801429070, date: today + 2 days, time: "16:00"}
      - say: 看牙已改到后天 16:00。
    expects: {kind: operational}

  - id: earlier-meeting
    turns:
      - user: 明天的周会比原定提早半个钟头，日历上帮我改过来。
      - call: ListEvents
        arguments: {date: today + 1 day}
      - call: MoveEvent
        arguments: {event_id: E2801869505, date: today + 1 day, time: "09:00"}
      - say: 项目周会已改到明天 9:00。
    expects: {kind: operational}

  - id: no-badminton
    turns:
      - user: 脚崴了，后天的羽毛球从日程里划掉吧。
      - call: ListEvents
        arguments: {date: today + 2 days}
      - call: DeleteEvent
        arguments: {event_id: E2317475994}
      - say: 已删除后天的羽毛球，好好养伤。
    expects: {kind: operational}

  - id: trip-is-off
    turns:
      - user: 大后天杭州的客户放我鸽子了。那条日程删了，林晓那天的火车票也退了。
      - call: ListEvents
        arguments: {date: today + 3 days}
      - call: DeleteEvent
        arguments: {event_id: E4147195012}
      - call: ListTrainTickets
      - call: RefundTrainTicket
        arguments: {ticket_id: T3451279842}
      - say: 日程已删除，车票已退，退款 73 元。
    expects: {kind: operational}

  - id: light-off
    turns:
      - user: 躺下了懒得起来，客厅灯替我关一下
      - call: SwitchHomeDevice
        arguments: {device: 客厅灯, on: false}
      - say: 客厅灯已关。
    expects: {kind: operational}

  - id: purifier-on
    turns:
      - user: 楼道里一股烟味儿飘进来了，让空气净化器转起来。
      - call: SwitchHomeDevice
        arguments: {device: 空气净化器, on: true}
      - say: 空气净化器已打开。
    expects: {kind: operational}

  - id: too-cold
    turns:
      - user: 卧室空调吹得我直哆嗦，改成二十六度。
      - call: SetDeviceTemperature
        arguments: {device: 卧室空调, temperature: 26}
      - say: 卧室空调已调到 26℃。
    expects: {kind: operational}

  - id: bath-ready
    turns:
      - user: 我半小时后到家想泡个澡，热水器开开，烧到 55 度。
      - call: SwitchHomeDevice
        arguments: {device: 热水器, on: true}
      - call: SetDeviceTemperature
        arguments: {device: 热水器, temperature: 55}
      - say: 热水器已打开，设定 55℃。
    expects: {kind: operational}

  - id: two-degrees-up
    turns:
      - user: 看看卧室空调现在设的几度，在那基础上加两度。
      - call: ListHomeDevices
      - call: SetDeviceTemperature
        arguments: {device: 卧室空调, temperature: 25}
      - say: 原来是 23℃，已调到 25℃。
    expects: {kind: operational}

  - id: all-off
    turns:
      - user: 我已经上飞机了，家里凡是还开着的设备统统关掉。
      - call: ListHomeDevices
      - call: SwitchHomeDevice
        arguments: {device: 客厅灯, on: false}
      - call: SwitchHomeDevice
        arguments: {device: 卧室空调, on: false}
      - call: SwitchHomeDevice
        arguments: {device: 加湿器, on: false}
      - say: 客厅灯、卧室空调和加湿器都关了。
    expects: {kind: operational}

  - id: song-for-running
    turns:
      - user: 《橘子汽水味》节奏真带劲，塞进我的跑步歌单。
      - call: AddToPlaylist
        arguments: {playlist: 跑步, song: 橘子汽水味}
      - say: 已加入“跑步”歌单。
    expects: {kind: operational}

  - id: tired-of-song
    turns:
      - user: 《旧站台》天天听都听吐了，通勤歌单里别留它了
      - call: RemoveFromPlaylist
        arguments: {playlist: 通勤, song: 旧站台}
      - say: 已从“通勤”歌单移出。
    expects: {kind: operational}

  - id: move-song
    turns:
      - user: 把《檐下雪》从睡前歌单挪到通勤歌单。
      - call: RemoveFromPlaylist
        arguments: {playlist: 睡前, song: 檐下雪}
      - call: AddToPlaylist
        arguments: {playlist: 通勤, song: 檐下雪}
      - say: 已挪到“通勤”歌单。
    expects: {kind: operational}

  - id: album-track
    turns:
      - user: 专辑《南方来信》里那首歌叫啥我忘了，找出来加进睡前歌单。
      - call: SearchSongs
        arguments: {keyword: 南方来信}
      - call: AddToPlaylist
        arguments: {playlist: 睡前, song: 晚风渡口}
      - say: 是《晚风渡口》，已加入“睡前”歌单。
    expects: {kind: operational}

  - id: cooker-to-cart
    turns:
      - user: 家里电饭煲坏了，搜一个禾木的丢购物车里。
      - call: SearchProducts
        arguments: {keyword: 电饭煲}
      - call: AddToCart
        arguments: {product_id: P3057, quantity: 1}
      - say: 禾木电饭煲已加入购物车。
    expects: {kind: operational}

  - id: three-lamps
    turns:
      - user: P5473 给我来三台，先搁购物车，晚点再付钱。
      - call: AddToCart
        arguments: {product_id: P5473, quantity: 3}
      - say: 三台小鹿护眼台灯已加入购物车。
    expects: {kind: operational}

  - id: one-too-many
    turns:
      - user: 手滑了，购物车里有样东西加了两件，帮我减成一件。
      - call: ViewCart
      - call: RemoveFromCart
        arguments: {product_id: P2690, quantity: 1}
      - say: 青竹保温杯已减为一件。
    expects: {kind: operational}

  - id: swap-in-cart
    turns:
      - user: 购物车里的 P9138 不要了，换成一副静川降噪耳机。
      - call: RemoveFromCart
        arguments: {product_id: P9138, quantity: 1}
      - call: SearchProducts
        arguments: {keyword: 降噪耳机}
      - call: AddToCart
        arguments: {product_id: P4821, quantity: 1}
      - say: 键盘已移出，耳机已加入购物车。
    expects: {kind: operational}
