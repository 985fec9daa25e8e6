version: 1
origin: model-written for goldcall, with made-up apps and data; none of it is CToolEval's
method: ctooleval
world: apps
dialogues:
  - id: move-to-chengdu
    turns:
      - user: 我是北方人，怕潮又爱晒太阳，成都的气候我能住得惯吗？
      - call: GetCityClimate
        arguments: {city: 成都}
      - say: 可能不太习惯：成都多云雾、日照少，常下夜雨，冬天阴冷。建议先在秋天去住一阵再定。
    expects: {kind: open-ended, rubric: 指出日照少、阴湿，并据此给出明确的判断。}

  - id: parents-winter
    turns:
      - user: 想给爸妈找个地方过冬，昆明和武汉的气候哪个更合适？说说理由。
      - call: GetCityClimate
        arguments: {city: 昆明}
      - call: GetCityClimate
        arguments: {city: 武汉}
      - say: 昆明更合适：四季如春，只是紫外线强、昼夜温差大；武汉冬天阴冷，对老人不友好。
    expects: {kind: open-ended, rubric: 推荐昆明，并用两地冬天的特点作比较。}

  - id: what-to-pack
    turns:
      - user: 后天到南京出差，箱子里该带点什么衣服？
      - call: GetWeatherForecast
        arguments: {city: 南京, date: today + 2 days}
      - say: 按后天南京预报的最高气温选外衣，按最低气温备一件早晚穿的，降水概率高就带上伞。
    expects: {kind: open-ended, rubric: 引用后天预报的气温，穿衣建议与气温和降水概率相符。}

  - id: morning-run
    turns:
      - user: 我有点哮喘，北京这会儿的空气适合出去跑两圈吗？
      - call: GetAirQuality
        arguments: {city: 北京}
      - say: 请以北京此刻的空气质量等级为准：优或良可以慢跑并带上药，有污染就改在室内活动。
    expects: {kind: open-ended, rubric: 引用查到的指数或等级，建议与之相符，并顾及哮喘。}

  - id: grandma-outing
    turns:
      - user: 奶奶八十了腿脚不利索，望岳山和云栖湿地公园带她去哪个好？
      - call: GetPlaceInfo
        arguments: {place: 望岳山}
      - call: GetPlaceInfo
        arguments: {place: 云栖湿地公园}
      - say: 去云栖湿地公园：栈道是平路，还能坐摇橹船。望岳山有两千多级台阶，又没有缆车。
    expects: {kind: open-ended, rubric: 推荐湿地公园，提到平路和望岳山的台阶。}

  - id: rainy-day-with-kid
    turns:
      - user: 带六岁的娃去江湾科技馆，有啥可玩的，有什么要注意的？
      - call: GetPlaceInfo
        arguments: {place: 江湾科技馆}
      - say: 馆内有球幕影院和儿童实验区，全在室内。9 点到 17 点开放，门票 60 元，周一闭馆。
    expects: {kind: open-ended, rubric: 说出可玩的项目，并提醒周一闭馆。}

  - id: old-street-post
    turns:
      - user: 刚逛完青石古街，查查这地方的介绍，帮我编条朋友圈
      - call: GetPlaceInfo
        arguments: {place: 青石古街}
      - say: 在明清老街上走走停停，小吃吃了一路，手作小店逛不完，入夜的青石古街更好看。
    expects: {kind: open-ended, rubric: 是一条简短的朋友圈文案，用到古街的真实特点，不虚构。}

  - id: bus-or-bike
    turns:
      - user: 从银杏广场到青石古街，坐公交好还是骑车好？帮我权衡一下。
      - call: PlanRoute
        arguments: {origin: 银杏广场, destination: 青石古街, mode: 公交}
      - call: PlanRoute
        arguments: {origin: 银杏广场, destination: 青石古街, mode: 骑行}
      - say: 路程 7 公里，公交约 22 分钟，骑车约 30 分钟。赶时间就坐公交，天气好想活动一下就骑车。
    expects: {kind: open-ended, rubric: 给出两种方式的用时，并提出有依据的建议。}

  - id: headphones-verdict
    turns:
      - user: 天天挤地铁，静川降噪耳机值得入手吗？看看用过的人咋说。
      - call: SearchProducts
        arguments: {keyword: 降噪耳机}
      - call: GetProductReviews
        arguments: {product_id: P4821}
      - say: 值得考虑：买家说地铁上降噪明显，充一次能用一周；缺点是戴久了夹耳朵。
    expects: {kind: open-ended, rubric: 依据评价给出结论，优点和夹耳朵的缺点都提到。}

  - id: robot-for-cats
    turns:
      - user: 家里两只猫掉毛掉疯了，净野扫地机器人评价如何，能救我吗
      - call: SearchProducts
        arguments: {keyword: 扫地机器人}
      - call: GetProductReviews
        arguments: {product_id: P6206}
      - say: 能帮上忙，买家说猫毛吸得干净。不过它常被电线缠住，夜里用声音偏大，最好收好线、白天用。
    expects: {kind: open-ended, rubric: 回答吸猫毛的效果，并提醒至少一个缺点。}

  - id: keyboard-at-work
    turns:
      - user: P9138 这把键盘拿到公司用会不会被同事嫌弃？翻翻买家评论。
      - call: GetProductReviews
        arguments: {product_id: P9138}
      - say: 有可能，买家说它在办公室里有点吵。手感和蓝牙切换的评价不错，更适合在家用。
    expects: {kind: open-ended, rubric: 指出有买家嫌吵，并给出建议。}

  - id: flask-as-gift
    turns:
      - user: 想送老师一个青竹保温杯，把它的规格和评价给我捋一捋。
      - call: SearchProducts
        arguments: {keyword: 保温杯}
      - call: GetProductSpecs
        arguments: {product_id: P2690}
      - call: GetProductReviews
        arguments: {product_id: P2690}
      - say: 杯重 295 克，永康生产，保修 12 个月。买家说保温好、不漏水，但外漆容易刮花，送人可以配个杯套。
    expects: {kind: open-ended, rubric: 规格和评价都有，且与查到的一致。}

  - id: introduce-singer
    turns:
      - user: 朋友老跟我安利闻笙，这人什么来头，唱的是哪一路？
      - call: GetArtistProfile
        arguments: {artist: 闻笙}
      - say: 闻笙是扬州的古风歌手，2013 年出道，自幼学琵琶，擅长戏腔，歌词多化用宋词。
    expects: {kind: open-ended, rubric: 介绍来历和风格，不添加资料里没有的事。}

  - id: folk-for-rain
    turns:
      - user: 下雨天心情有点丧，来两首民谣吧，顺便说说为啥推荐
      - call: SearchSongs
        arguments: {keyword: 民谣}
      - say: 推荐苏见青的《晚风渡口》和《旧站台》，都是民谣，适合雨天安静地听。
    expects: {kind: open-ended, rubric: 只推荐搜到的歌，并给出理由。}

  - id: two-musicians
    turns:
      - user: 写论文想放点背景音，陆知遥和白昼电台谁的风格更不吵人？
      - call: GetArtistProfile
        arguments: {artist: 陆知遥}
      - call: GetArtistProfile
        arguments: {artist: 白昼电台}
      - say: 选陆知遥：钢琴曲没有人声，还常混入海浪声。白昼电台是带失真吉他的摇滚，容易分心。
    expects: {kind: open-ended, rubric: 推荐陆知遥，并比较两者的风格。}

  - id: order-for-two
    turns:
      - user: 俩人去红椒巷，其中一个一点辣都不能沾，菜该怎么点？
      - call: GetRestaurantMenu
        arguments: {restaurant: 红椒巷}
      - say: 不吃辣的点开水白菜（46 元），能吃辣的点招牌水煮牛肉（62 元）或麻婆豆腐（24 元）。
    expects: {kind: open-ended, rubric: 只点菜单上有的菜，并为不吃辣的人安排开水白菜。}

  - id: student-budget
    turns:
      - user: 穷学生来杭州玩，吃饭想省着点，给指条明路呗
      - call: SearchRestaurants
        arguments: {city: 杭州}
      - say: 去湖畔面家吧，人均 34 元，评分 4.4。桂语小馆评分更高，但人均要 112 元。
    expects: {kind: open-ended, rubric: 推荐湖畔面家，并给出人均消费。}

  - id: host-in-xian
    turns:
      - user: 外地同学来西安，挑家本地馆子，再照着菜单替我配一桌。
      - call: SearchRestaurants
        arguments: {city: 西安}
      - call: GetRestaurantMenu
        arguments: {restaurant: 城根泡馍馆}
      - say: 去城根泡馍馆：每人一碗羊肉泡馍，加一份麻酱凉皮，再配酸梅汤，人均五十元上下。
    expects: {kind: open-ended, rubric: 给出餐厅，所配的菜都在菜单上。}

  - id: retirement-fund
    turns:
      - user: 我妈想拿养老钱买启航科技这只基金，你觉得靠谱吗？
      - call: GetFundProfile
        arguments: {fund: 启航科技}
      - say: 不太合适。它是高风险基金，重仓芯片和软件，曾一年回撤三成，养老钱经不起这样的波动。
    expects: {kind: open-ended, rubric: 指出高风险和回撤，不鼓励用养老钱买入。}

  - id: deposit-or-bonds
    turns:
      - user: 五万块一年内用不着，是存一年定期，还是买稳溪债券基金？
      - call: GetDepositRate
        arguments: {months: 12}
      - call: GetFundProfile
        arguments: {fund: 稳溪债券}
      - say: 一年定期利率 1.55%，到期利息 775 元，收益确定。稳溪债券风险中低、波动小，但不保本，年费率 0.35%。求稳就存定期。
    expects: {kind: open-ended, rubric: 给出利率和基金的风险，不承诺基金的收益。}

  - id: plan-tomorrow
    turns:
      - user: 看下我明天的日程，想抽两个钟头去健身，塞在哪儿比较好？
      - call: ListEvents
        arguments: {date: today + 1 day}
      - say: 明天 9:30 有项目周会，16:00 看牙。可以在 13:00 到 15:00 健身，留一小时去诊所。
    expects: {kind: open-ended, rubric: 提到两条已有的日程，建议的时段不与之冲突。}

  - id: save-power
    turns:
      - user: 我要出门三天，瞅瞅家里还有什么电器在运行，哪些该关？先别动它们。
      - call: ListHomeDevices
      - say: 客厅灯、卧室空调和加湿器还开着，出门三天建议都关掉。其余设备已经是关的。
    expects: {kind: open-ended, rubric: 准确列出三台开着的设备并给出建议，不声称已经关掉。}

  - id: fast-or-cheap
    turns:
      - user: 大后天成都去西安，几趟车各有什么利弊？我不赶时间但也不想太晚到。
      - call: SearchTrains
        arguments: {origin: 成都, destination: 西安, date: today + 3 days}
      - say: G8512 早上 8:50 开，203 分钟，263 元；D1936 下午 15:25 开，247 分钟，218 元，晚上七点半左右到。不想晚到就选 G8512。
    expects: {kind: open-ended, rubric: 比较两趟车的时刻、历时和票价，并给出建议。}
