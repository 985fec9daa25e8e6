# Level 3, Plan+Retrieve+Call: one request, met by a chain of searches and calls.
# Results come from running the calls on tables/planner.json, with the clock at Tuesday 2025-06-10.
version: 1
origin: model-written
world: planner
group: level-3
tools: [ToolSearcher]
dialogues:
  - id: weather-in-vienna
    turns:
      - user: What's the weather like in Vienna right now?
      - call: ToolSearcher
        arguments: {keywords: coordinates of a city}
      - call: Geocoding
        arguments: {address: Vienna}
      - call: ToolSearcher
        arguments: {keywords: current weather at coordinates}
      - call: GetWeatherForCoordinates
        arguments: {latitude: 48.2082, longitude: 16.3738}
      - say: It is 23 degrees and clear in Vienna, with 50% humidity.

  - id: dress-for-oslo
    turns:
      - user: I land in Oslo in a couple of hours. Check the weather there and tell me what to wear.
      - call: ToolSearcher
        arguments: {keywords: latitude and longitude of a place}
      - call: Geocoding
        arguments: {address: Oslo}
      - call: ToolSearcher
        arguments: {keywords: weather at coordinates}
      - call: GetWeatherForCoordinates
        arguments: {latitude: 59.9139, longitude: 10.7522}
      - call: ToolSearcher
        arguments: {keywords: what to wear for the weather}
      - call: ClothingRecommendation
        arguments: {temperature: 9, humidity: 65, weather_conditions: Light rain}
      - say: It's 9 degrees with light rain in Oslo, so wear a warm coat, a hat and gloves, and take a raincoat.

  - id: warmer-city
    turns:
      - user: "Settle an argument: which is hotter at the moment, Rome or Athens?"
      - call: ToolSearcher
        arguments: {keywords: find a city's coordinates}
      - call: Geocoding
        arguments: {address: Rome}
      - call: Geocoding
        arguments: {address: Athens}
      - call: ToolSearcher
        arguments: {keywords: temperature at coordinates}
      - call: GetWeatherForCoordinates
        arguments: {latitude: 41.9028, longitude: 12.4964}
      - call: GetWeatherForCoordinates
        arguments: {latitude: 37.9838, longitude: 23.7275}
      - say: Athens, at 33 degrees against Rome's 31. Both are sunny.

  - id: lunch-in-rome
    turns:
      - user: Starving. Anywhere to eat within 800 metres of the middle of Rome?
      - call: ToolSearcher
        arguments: {keywords: coordinates of an address}
      - call: Geocoding
        arguments: {address: Rome}
      - call: ToolSearcher
        arguments: {keywords: restaurants near a location}
      - call: NearbyRestaurants
        arguments: {latitude: 41.9028, longitude: 12.4964, distance: 800}
      - say: "Two are that close: Trattoria del Gufo Blu and Forno Sette Lune."

  - id: long-weekend
    turns:
      - user: >-
          I'm thinking of going from Berlin to Rome on June 20 and flying home on June 23. Are there flights both ways,
          and a hotel for those nights?
      - call: ToolSearcher
        arguments: {keywords: find flights}
      - call: FlightSearch
        arguments: {source: Berlin, destination: Rome, travel_dates: "2025-06-20"}
      - call: FlightSearch
        arguments: {source: Rome, destination: Berlin, travel_dates: "2025-06-23"}
      - call: ToolSearcher
        arguments: {keywords: hotels with free rooms}
      - call: HotelAvailability
        arguments: {destination: Rome, check_in_date: "2025-06-20", check_out_date: "2025-06-23"}
      - say: >-
          Yes. Flights leave Berlin at 07:15 and 18:40 on June 20, the flight home leaves Rome at 16:30 on June 23, and
          a hotel is available for those nights.

  - id: conference-trip
    turns:
      - user: >-
          Find me a flight from Oslo to Vienna on July 3, then check for a hotel there for three nights from the day it
          lands.
      - call: ToolSearcher
        arguments: {keywords: search for a flight between two cities}
      - call: FlightSearch
        arguments: {source: Oslo, destination: Vienna, travel_dates: "2025-07-03"}
      - call: ToolSearcher
        arguments: {keywords: check hotel vacancies}
      - call: HotelAvailability
        arguments: {destination: Vienna, check_in_date: "2025-07-03", check_out_date: "2025-07-06"}
      - say: >-
          A flight leaves Oslo at 10:05 on July 3 and lands at 12:25. A hotel in Vienna is available from July 3 to 6.

  - id: nurse-take-home
    turns:
      - user: I'm thinking of retraining as a Nurse. What would I take home in a year, after tax?
      - call: ToolSearcher
        arguments: {keywords: typical salary for a job}
      - call: GetOccupationSalary
        arguments: {occupation: Nurse}
      - call: ToolSearcher
        arguments: {keywords: salary after tax}
      - call: TaxCalculator
        arguments: {salary: 72000}
      - say: A nurse earns 72,000 a year, which leaves 50,400 after tax.

  - id: monthly-pay
    turns:
      - user: Look up the yearly pay of an Architect, take off the tax, and use a calculator to get the monthly pay.
      - call: ToolSearcher
        arguments: {keywords: how much an occupation pays}
      - call: GetOccupationSalary
        arguments: {occupation: Architect}
      - call: ToolSearcher
        arguments: {keywords: take-home pay after tax}
      - call: TaxCalculator
        arguments: {salary: 91000}
      - call: ToolSearcher
        arguments: {keywords: divide numbers}
      - call: Calculator
        arguments: {formula: 63700/12}
      - say: An architect earns 91,000 a year, or 63,700 after tax. That is about 5,308 a month.

  - id: pay-gap
    turns:
      - user: >-
          My brother's an Electrician and I'm a Teacher. Going by typical salaries, use a calculator to see how much
          more he makes before tax.
      - call: ToolSearcher
        arguments: {keywords: salary of a profession}
      - call: GetOccupationSalary
        arguments: {occupation: Electrician}
      - call: GetOccupationSalary
        arguments: {occupation: Teacher}
      - call: ToolSearcher
        arguments: {keywords: calculate a difference}
      - call: Calculator
        arguments: {formula: "64000-58000"}
      - say: "He makes about 6,000 more a year: 64,000 against your 58,000."

  - id: total-likes
    turns:
      - user: Add up the likes on all of user 11's posts, with a calculator.
      - call: ToolSearcher
        arguments: {keywords: list a user's posts}
      - call: UserPosts
        arguments: {user_id: 11}
      - call: ToolSearcher
        arguments: {keywords: number of likes on a post}
      - call: LikeCount
        arguments: {post_id: 101}
      - call: LikeCount
        arguments: {post_id: 102}
      - call: LikeCount
        arguments: {post_id: 103}
      - call: ToolSearcher
        arguments: {keywords: calculate a sum}
      - call: Calculator
        arguments: {formula: "34+120+8"}
      - say: User 11's three posts have 162 likes in all.

  - id: best-post
    turns:
      - user: which of my posts did best? my user id is 12
      - call: ToolSearcher
        arguments: {keywords: posts written by a user}
      - call: UserPosts
        arguments: {user_id: 12}
      - call: ToolSearcher
        arguments: {keywords: count a post's likes}
      - call: LikeCount
        arguments: {post_id: 201}
      - call: LikeCount
        arguments: {post_id: 202}
      - say: Post 202 did best, with 63 likes. Post 201 has 57.

  - id: film-for-chiara
    turns:
      - user: Chiara's coming over tonight. Suggest some films in the genres she likes.
      - call: ToolSearcher
        arguments: {keywords: a person's favourite film genres}
      - call: UserMoviePreferences
        arguments: {user_name: Chiara}
      - call: ToolSearcher
        arguments: {keywords: recommend films by genre}
      - call: MovieRecommendations
        arguments: {preferences: [Musical, Animation]}
      - say: >-
          Chiara likes musicals and animation. Try Singin' in the Rain, Cabaret, The Umbrellas of Cherbourg, Spirited
          Away, WALL-E or Persepolis.

  - id: something-unseen
    turns:
      - user: This is Amara. Get recommendations for my taste in films, then leave out whatever I've already watched.
      - call: ToolSearcher
        arguments: {keywords: which movie genres a user likes}
      - call: UserMoviePreferences
        arguments: {user_name: Amara}
      - call: ToolSearcher
        arguments: {keywords: suggest movies for genres}
      - call: MovieRecommendations
        arguments: {preferences: [Science Fiction, Documentary]}
      - call: ToolSearcher
        arguments: {keywords: movies a user has already watched}
      - call: UserWatchedMovies
        arguments: {user_name: Amara}
      - say: >-
          You haven't seen Moon, Man on Wire or Honeyland yet, and they fit your taste for science fiction and
          documentaries.

  - id: who-is-away
    turns:
      - user: Is anyone at Tin Whistle Press away on a trip at the moment?
      - call: ToolSearcher
        arguments: {keywords: list the people in a company}
      - call: OrganizationMembers
        arguments: {organization: Tin Whistle Press}
      - call: ToolSearcher
        arguments: {keywords: whether someone is travelling}
      - call: TravelStatus
        arguments: {member_name: Devi}
      - call: TravelStatus
        arguments: {member_name: Emil}
      - say: Yes, Emil is travelling. Devi is working from the office.

  - id: meet-whoever-is-around
    turns:
      - user: >-
          Set up a meeting called Roadmap check for June 13, 3 to 4 pm, in the Willow Room. Invite everyone at Larkspur
          Labs who isn't travelling.
      - call: ToolSearcher
        arguments: {keywords: members of an organization}
      - call: OrganizationMembers
        arguments: {organization: Larkspur Labs}
      - call: ToolSearcher
        arguments: {keywords: check if a colleague is travelling}
      - call: TravelStatus
        arguments: {member_name: Amara}
      - call: TravelStatus
        arguments: {member_name: Bruno}
      - call: TravelStatus
        arguments: {member_name: Chiara}
      - call: ToolSearcher
        arguments: {keywords: schedule a meeting}
      - call: AddMeeting
        arguments:
          meeting_topic: Roadmap check
          start_time: "2025-06-13 15:00:00"
          end_time: "2025-06-13 16:00:00"
          location: Willow Room
          attendees: [Amara, Chiara]
      - say: >-
          Roadmap check is booked for June 13, 3 to 4 pm, in the Willow Room with Amara and Chiara. Bruno is travelling,
          so I left him out.

  - id: nudge-the-other-attendee
    turns:
      - user: >-
          I'm Devi. Find my next meeting and email the other attendee a reminder with its time and place. Just use the
          meeting's name as the text. It will be Chiara (chiara@example.org) or Emil (emil@example.com).
      - call: ToolSearcher
        arguments: {keywords: look up someone's meetings}
      - call: QueryMeeting
        arguments: {user_name: Devi}
      - call: ToolSearcher
        arguments: {keywords: send a reminder by email}
      - call: EmailReminder
        arguments:
          content: Cover review
          time: "2025-06-13 11:00:00"
          location: Print Room
          recipient: emil@example.com
      - say: I've reminded Emil about the Cover review on June 13 at 11 am in the Print Room.

  - id: remind-the-workshop
    turns:
      - user: >-
          Gwen has a meeting coming up. Send everyone in it except Gwen an email reminder that says "Don't forget your
          gloves", with the meeting's time and location. The team's addresses are farid@example.org, gwen@example.org
          and hana@example.org.
      - call: ToolSearcher
        arguments: {keywords: find a person's upcoming meetings}
      - call: QueryMeeting
        arguments: {user_name: Gwen}
      - call: ToolSearcher
        arguments: {keywords: email a reminder to an attendee}
      - call: EmailReminder
        arguments:
          content: Don't forget your gloves
          time: "2025-06-16 08:30:00"
          location: Workshop
          recipient: farid@example.org
      - call: EmailReminder
        arguments:
          content: Don't forget your gloves
          time: "2025-06-16 08:30:00"
          location: Workshop
          recipient: hana@example.org
      - say: I've sent the reminder to Farid and Hana, for the Stocktake on June 16 at 8:30 am in the Workshop.

  - id: moved-house
    turns:
      - user: >-
          I've moved! Change my address to 14 Heron's Walk, Northmoor, and then tell me which email and phone number you
          have for me. Username Bruno, password espresso7.
      - call: ToolSearcher
        arguments: {keywords: update my address}
      - call: PersonalInfoUpdate
        arguments: {username: Bruno, password: espresso7, address: "14 Heron's Walk, Northmoor"}
      - call: ToolSearcher
        arguments: {keywords: show my account's contact details}
      - call: AccountInfo
        arguments: {username: Bruno, password: espresso7}
      - say: Your address is updated. Your email is bruno@example.com and your phone number is 202-555-0152.
