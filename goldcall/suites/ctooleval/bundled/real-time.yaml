version: 1
origin: model-written for goldcall, with made-up apps and data; none of it is CToolEval's
method: ctooleval
world: apps
dialogues:
  - id: hangzhou-now
    turns:
      - user: 杭州现在几度啊？我马上要出门。
      - call: GetCurrentWeather
        arguments: {city: 杭州}
      - say: "杭州现在 {1}℃。"
    expects: {kind: real-time, probes: [{path: temperature}]}

  - id: damp-laundry
    turns:
      - user: 衣服晾了两天都不干，广州这会儿湿度到底有多高
      - call: GetCurrentWeather
        arguments: {city: 广州}
      - say: "广州此刻的相对湿度是 {1}%。"
    expects: {kind: real-time, probes: [{path: humidity}]}

  - id: two-cities-now
    turns:
      - user: 我在北京，女朋友在深圳，我俩那儿此时此刻各是多少度？
      - call: GetCurrentWeather
        arguments: {city: 北京}
      - call: GetCurrentWeather
        arguments: {city: 深圳}
      - say: "北京 {1}℃，深圳 {2}℃。"
    expects:
      kind: real-time
      probes:
        - {call: GetCurrentWeather, arguments: {city: 北京}, path: temperature}
        - {path: temperature}

  - id: tomorrow-high
    turns:
      - user: 明儿个武汉最热能到多少度？
      - call: GetWeatherForecast
        arguments: {city: 武汉, date: today + 1 day}
      - say: "明天武汉最高 {1}℃。"
    expects: {kind: real-time, probes: [{path: high}]}

  - id: picnic-rain
    turns:
      - user: 大后天约了人在上海野餐，那天下雨的概率有多大？
      - call: GetWeatherForecast
        arguments: {city: 上海, date: today + 3 days}
      - say: "大后天上海的降水概率是 {1}%。"
    expects: {kind: real-time, probes: [{path: rain_chance}]}

  - id: next-wednesday-low
    turns:
      - user: 下周三到西安，夜里最低会降到几度？
      - call: GetWeatherForecast
        arguments: {city: 西安, date: monday + 9 days}
      - say: "下周三西安最低 {1}℃。"
    expects: {kind: real-time, probes: [{path: low}]}

  - id: client-visit-weather
    turns:
      - user: 大后天我要去拜访客户，看看日程上写的是哪个城市，那边当天最高温多少。
      - call: ListEvents
        arguments: {date: today + 3 days}
      - call: GetWeatherForecast
        arguments: {city: 杭州, date: today + 3 days}
      - say: "那天要去杭州，最高 {1}℃。"
    expects: {kind: real-time, probes: [{path: high}]}

  - id: grey-sky
    turns:
      - user: 成都天灰蒙蒙的，空气指数现在是多少？
      - call: GetAirQuality
        arguments: {city: 成都}
      - say: "成都此刻的空气质量指数是 {1}。"
    expects: {kind: real-time, probes: [{path: aqi}]}

  - id: air-and-heat
    turns:
      - user: 准备推宝宝下楼遛弯，报一下南京眼下的 PM2.5 和气温。
      - call: GetAirQuality
        arguments: {city: 南京}
      - call: GetCurrentWeather
        arguments: {city: 南京}
      - say: "PM2.5 是 {1} 微克每立方米，气温 {2}℃。"
    expects:
      kind: real-time
      probes:
        - {call: GetAirQuality, arguments: {city: 南京}, path: pm25}
        - {path: temperature}

  - id: seats-tomorrow
    turns:
      - user: 明天广州到深圳的高铁还剩多少张票？
      - call: SearchTrains
        arguments: {origin: 广州, destination: 深圳, date: today + 1 day}
      - say: "G6115 还剩 {1} 张。"
    expects: {kind: real-time, probes: [{path: trains.0.seats_left}]}

  - id: seats-next-friday
    turns:
      - user: 下礼拜五想从武汉回广州，火车余票还有多少，用不用抢？
      - call: SearchTrains
        arguments: {origin: 武汉, destination: 广州, date: monday + 11 days}
      - say: "下周五的 G5027 还有 {1} 张票。"
    expects: {kind: real-time, probes: [{path: trains.0.seats_left}]}

  - id: late-train
    turns:
      - user: 我在出站口等半天了，G1246 今天要晚几分钟？
      - call: GetTrainStatus
        arguments: {train: G1246}
      - say: "G1246 预计晚点 {1} 分钟。"
    expects: {kind: real-time, probes: [{path: delay_minutes}]}

  - id: which-gate
    turns:
      - user: 快快快，G7420 从几号口进站检票？
      - call: GetTrainStatus
        arguments: {train: G7420}
      - say: "请到 {1} 检票口。"
    expects: {kind: real-time, probes: [{path: gate}]}

  - id: friend-arriving
    turns:
      - user: 同事坐今天从杭州到南京的那趟高铁，我不知道车次，帮我看看会晚点多久。
      - call: SearchTrains
        arguments: {origin: 杭州, destination: 南京, date: today}
      - call: GetTrainStatus
        arguments: {train: G7420}
      - say: "是 G7420，预计晚点 {1} 分钟。"
    expects: {kind: real-time, probes: [{path: delay_minutes}]}

  - id: ring-road
    turns:
      - user: 环城高架上这会儿平均能开到多少码？
      - call: GetTraffic
        arguments: {road: 环城高架}
      - say: "环城高架此刻平均车速 {1} 公里每小时。"
    expects: {kind: real-time, probes: [{path: speed_kmh}]}

  - id: tunnel-or-avenue
    turns:
      - user: 走临江隧道还是星河大道？把两边现在的车速报给我。
      - call: GetTraffic
        arguments: {road: 临江隧道}
      - call: GetTraffic
        arguments: {road: 星河大道}
      - say: "临江隧道每小时 {1} 公里，星河大道每小时 {2} 公里。"
    expects:
      kind: real-time
      probes:
        - {call: GetTraffic, arguments: {road: 临江隧道}, path: speed_kmh}
        - {path: speed_kmh}

  - id: mall-parking
    turns:
      - user: 银杏广场的地库还能停进去吗，空着几个位子？
      - call: GetParkingSpaces
        arguments: {place: 银杏广场}
      - say: "还有 {1} 个空位。"
    expects: {kind: real-time, probes: [{path: free_spaces}]}

  - id: airport-run
    turns:
      - user: 要去送机，机场高速现在时速多少？临江机场那边还剩几个车位？
      - call: GetTraffic
        arguments: {road: 机场高速}
      - call: GetParkingSpaces
        arguments: {place: 临江机场}
      - say: "机场高速平均每小时 {1} 公里，机场还有 {2} 个车位。"
    expects:
      kind: real-time
      probes:
        - {call: GetTraffic, arguments: {road: 机场高速}, path: speed_kmh}
        - {path: free_spaces}

  - id: chip-stock
    turns:
      - user: 北辰芯科这会儿什么价了
      - call: GetStockPrice
        arguments: {company: 北辰芯科, date: today}
      - say: "北辰芯科现价 {1} 元。"
    expects: {kind: real-time, probes: [{path: price}]}

  - id: dairy-close
    turns:
      - user: 禾丰乳业前天收在多少？
      - call: GetStockPrice
        arguments: {company: 禾丰乳业, date: today - 2 days}
      - say: "前天收盘价是 {1} 元。"
    expects: {kind: real-time, probes: [{path: price}]}

  - id: since-last-friday
    turns:
      - user: 上周五我按收盘价买了远帆航运，当时多少钱，现在又是多少？
      - call: GetStockPrice
        arguments: {company: 远帆航运, date: monday - 3 days}
      - call: GetStockPrice
        arguments: {company: 远帆航运, date: today}
      - say: "上周五收于 {1} 元，现价 {2} 元。"
    expects:
      kind: real-time
      probes:
        - {call: GetStockPrice, arguments: {company: 远帆航运, date: monday - 3 days}, path: price}
        - {path: price}

  - id: hundred-euros
    turns:
      - user: 旅游剩了一百欧元，今天去银行能兑回多少块钱？
      - call: GetExchangeRate
        arguments: {currency: 欧元, date: today}
      - say: "100 欧元可换 {1} 元。"
    expects: {kind: real-time, probes: [{path: cny_per_100}]}

  - id: dollar-yesterday
    turns:
      - user: 报销要填昨天的汇率，100 美金折人民币是多少？
      - call: GetExchangeRate
        arguments: {currency: 美元, date: today - 1 day}
      - say: "昨天 100 美元折合 {1} 元。"
    expects: {kind: real-time, probes: [{path: cny_per_100}]}

  - id: wedding-gold
    turns:
      - user: 要结婚了准备买三金，今天一克什么价？
      - call: GetGoldPrice
        arguments: {date: today}
      - say: "今天金价是每克 {1} 元。"
    expects: {kind: real-time, probes: [{path: price}]}

  - id: gold-in-a-week
    turns:
      - user: 金价跟七天前比怎么样？两个数都给我。
      - call: GetGoldPrice
        arguments: {date: today - 7 days}
      - call: GetGoldPrice
        arguments: {date: today}
      - say: "七天前每克 {1} 元，现在 {2} 元。"
    expects:
      kind: real-time
      probes:
        - {call: GetGoldPrice, arguments: {date: today - 7 days}, path: price}
        - {path: price}

  - id: lamp-price
    turns:
      - user: 小鹿护眼台灯今天搞活动没，现在下单多少钱？
      - call: SearchProducts
        arguments: {keyword: 护眼台灯}
      - call: GetProductPrice
        arguments: {product_id: P5473}
      - say: "现在的售价是 {1} 元。"
    expects: {kind: real-time, probes: [{path: price}]}

  - id: bulk-order
    turns:
      - user: 公司想团购 P7714，你看下仓库里还有多少件。
      - call: GetProductPrice
        arguments: {product_id: P7714}
      - say: "远岫登山背包还有 {1} 件。"
    expects: {kind: real-time, probes: [{path: stock}]}

  - id: cart-price
    turns:
      - user: 我购物车里只放了一件的那样东西，眼下卖到什么价了？
      - call: ViewCart
      - call: GetProductPrice
        arguments: {product_id: P9138}
      - say: "是墨点机械键盘，现价 {1} 元。"
    expects: {kind: real-time, probes: [{path: price}]}

  - id: where-is-pillow
    turns:
      - user: 枕头买了好几天还没影儿，单号 CL80417，走到哪了？
      - call: TrackOrder
        arguments: {order_id: CL80417}
      - say: "包裹现在在{1}。"
    expects: {kind: real-time, probes: [{path: location}]}

  - id: coffee-distance
    turns:
      - user: CL80952 这个件离我家还差多少公里？
      - call: TrackOrder
        arguments: {order_id: CL80952}
      - say: "还有 {1} 公里。"
    expects: {kind: real-time, probes: [{path: distance_km}]}

  - id: hotpot-queue
    turns:
      - user: 饿死了，现在去沸城老灶得等多少分钟才能吃上？
      - call: GetRestaurantQueue
        arguments: {restaurant: 沸城老灶}
      - say: "预计要等 {1} 分钟。"
    expects: {kind: real-time, probes: [{path: wait_minutes}]}

  - id: duck-queue
    turns:
      - user: 在北京找家烤鸭店，再看看那儿门口排了多少桌。
      - call: SearchRestaurants
        arguments: {city: 北京, cuisine: 烤鸭}
      - call: GetRestaurantQueue
        arguments: {restaurant: 炉边人家}
      - say: "炉边人家现在有 {1} 桌在排队。"
    expects: {kind: real-time, probes: [{path: tables_waiting}]}

  - id: number-one
    turns:
      - user: 热歌榜眼下谁排头名？歌名是什么，有多少人在听？
      - call: GetMusicChart
      - say: "第一名是《{1}》，有 {2} 人在听。"
    expects: {kind: real-time, probes: [{path: chart.0.title}, {path: chart.0.listeners}]}

  - id: runner-up
    turns:
      - user: 榜单上的亚军是哪首歌，在线听众有多少？
      - call: GetMusicChart
      - say: "第二名是《{1}》，有 {2} 人在听。"
    expects: {kind: real-time, probes: [{path: chart.1.title}, {path: chart.1.listeners}]}

  - id: power-yesterday
    turns:
      - user: 昨天空调开了一整天，家里走了几度电？
      - call: GetPowerUsage
        arguments: {date: today - 1 day}
      - say: "昨天用了 {1} 度电。"
    expects: {kind: real-time, probes: [{path: kwh}]}

  - id: bill-last-sunday
    turns:
      - user: 上周日我不在家，室友那天一共花掉多少电费？
      - call: GetPowerUsage
        arguments: {date: monday - 1 days}
      - say: "上周日的电费是 {1} 元。"
    expects: {kind: real-time, probes: [{path: cost}]}
