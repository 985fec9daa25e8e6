# Level 1, Call: the model is given the APIs that the dialogue uses.
# Results come from running the calls on tables/assistant.json, with the clock at Tuesday 2025-06-10.
version: 1
origin: model-written
world: assistant
group: level-1
dialogues:
  - id: word-meaning
    turns:
      - user: What does the word petrichor mean?
      - call: Dictionary
        arguments: {keyword: petrichor}
      - say: Petrichor is the earthy smell of rain falling on dry ground.

  - id: early-flight-alarm
    turns:
      - user: I've got an early flight on June 13. Can you set an alarm for 4:45 that morning?
      - say: Of course. What are your username and password?
      - user: Username maya, password sunflower42
      - call: GetUserToken
        arguments: {username: maya, password: sunflower42}
      - call: AddAlarm
        arguments: {token: ql9mh9y4f43ku4fkc8, time: "2025-06-13 04:45:00"}
      - say: Your alarm is set for 4:45 am on June 13. Have a good flight!

  - id: split-the-bill
    turns:
      - user: Dinner was 138 and we left a 21 tip. There were six of us. Use the calculator to split it.
      - call: Calculator
        arguments: {formula: (138+21)/6}
      - say: Each person owes 26.50.

  - id: play-a-song
    turns:
      - user: play Clair de Lune
      - call: PlayMusic
        arguments: {music_name: Clair de Lune}
      - say: Playing Clair de Lune.
      - user: hm, too sleepy. put on Take Five instead
      - call: PlayMusic
        arguments: {music_name: Take Five}
      - say: Switched to Take Five.

  - id: balance-before-rent
    turns:
      - user: Rent's due soon and I'm scared to look. How much is in my bank account?
      - say: I can check. What are your username and password?
      - user: It's ollie, and the password is tidepool9
      - call: GetUserToken
        arguments: {username: ollie, password: tidepool9}
      - call: QueryBalance
        arguments: {token: xpb0bbfqx1lbl1o8j2}
      - say: Your balance is 58.40.
      - user: Ouch. Rent is 640, so use the calculator and tell me how short I am.
      - call: Calculator
        arguments: {formula: "640-58.4"}
      - say: You are 581.60 short.

  - id: lie-in-tomorrow
    turns:
      - user: My first meeting got cancelled! Move tomorrow's 7 am alarm to 8:15. I'm maya, password sunflower42.
      - call: GetToday
      - call: GetUserToken
        arguments: {username: maya, password: sunflower42}
      - call: ModifyAlarm
        arguments: {token: ql9mh9y4f43ku4fkc8, from_time: "2025-06-11 07:00:00", to_time: "2025-06-11 08:15:00"}
      - say: Done. Tomorrow's alarm will now ring at 8:15 am.

  - id: no-saturday-alarm
    turns:
      - user: Login is tomasz, password pierogi88. Have I left an alarm on for 6:15 am on June 14?
      - call: GetUserToken
        arguments: {username: tomasz, password: pierogi88}
      - call: QueryAlarm
        arguments: {token: 1ib010d7gpwb6gf4pr, time: "2025-06-14 06:15:00"}
      - say: Yes, you have an alarm at 6:15 am on June 14.
      - user: That's a Saturday. Kill it.
      - call: DeleteAlarm
        arguments: {token: 1ib010d7gpwb6gf4pr, time: "2025-06-14 06:15:00"}
      - say: That alarm is deleted. Enjoy the lie-in.

  - id: birthday-reminder
    turns:
      - user: Please remind me to "Order Dad's birthday cake".
      - say: When should I remind you? I'll also need your username and password.
      - user: June 19 at 10 in the morning. My username is priya_n and my password is Monsoon-77
      - call: GetUserToken
        arguments: {username: priya_n, password: Monsoon-77}
      - call: AddReminder
        arguments: {token: d7o9my3tlkirece1a6, content: Order Dad's birthday cake, time: "2025-06-19 10:00:00"}
      - say: I'll remind you to order your dad's birthday cake on June 19 at 10 am.

  - id: dry-cleaning-later
    turns:
      - user: >-
          The cleaners rang, my coat won't be ready in time. Move my "Pick up the dry cleaning" reminder to June 14 at
          11 am.
      - say: Sure. What are your username and password?
      - user: zanele, and the password's jacaranda5
      - call: GetUserToken
        arguments: {username: zanele, password: jacaranda5}
      - call: ModifyReminder
        arguments: {token: 8qed1zdn1d6hesvq23, content: Pick up the dry cleaning, time: "2025-06-14 11:00:00"}
      - say: Your dry cleaning reminder is now set for June 14 at 11 am.

  - id: ink-already-ordered
    turns:
      - user: >-
          Good morning. My username is kenji and my password is maple#2020. Would you confirm that I have a reminder,
          "Order printer ink", for 9:30 am on 12 June?
      - call: GetUserToken
        arguments: {username: kenji, password: maple#2020}
      - call: QueryReminder
        arguments: {token: 2amq7pnw0x6sotrqdq, content: Order printer ink, time: "2025-06-12 09:30:00"}
      - say: Yes, "Order printer ink" is set for 9:30 am on 12 June.
      - user: Thank you. It seems my wife has ordered it already, so please remove the reminder.
      - call: DeleteReminder
        arguments: {token: 2amq7pnw0x6sotrqdq, content: Order printer ink, time: "2025-06-12 09:30:00"}
      - say: I have removed the printer ink reminder.

  - id: dinner-on-friday
    turns:
      - user: Put "Dinner with Rosa" on my agenda for this Friday at 8:30 pm.
      - say: Where is the dinner? And what are your username and password?
      - user: It's at Casa Olmo. Username lucia, password naranja31
      - call: GetToday
      - call: GetUserToken
        arguments: {username: lucia, password: naranja31}
      - call: AddAgenda
        arguments:
          token: ndnqyo3nzgyys8yjd3
          content: Dinner with Rosa
          time: "2025-06-13 20:30:00"
          location: Casa Olmo
      - say: Dinner with Rosa is on your agenda for Friday, June 13, at 8:30 pm at Casa Olmo.

  - id: book-club-moves
    turns:
      - user: >-
          The library's shut for repairs, so Book club will be at Nadia's flat on June 18 at 7:30 pm. Can you update my
          agenda? I log in as priya_n with the password Monsoon-77.
      - call: GetUserToken
        arguments: {username: priya_n, password: Monsoon-77}
      - call: ModifyAgenda
        arguments: {token: d7o9my3tlkirece1a6, content: Book club, time: "2025-06-18 19:30:00", location: Nadia's flat}
      - say: Updated. Book club is now on June 18 at 7:30 pm at Nadia's flat.

  - id: flat-sea
    turns:
      - user: is my Surf lesson still in the agenda? should be june 15, 7:30am, Gull Beach
      - say: I'll look. What are your username and password?
      - user: user ollie, pw tidepool9
      - call: GetUserToken
        arguments: {username: ollie, password: tidepool9}
      - call: QueryAgenda
        arguments: {token: xpb0bbfqx1lbl1o8j2, content: Surf lesson, time: "2025-06-15 07:30:00", location: Gull Beach}
      - say: "Yes, it's there: Surf lesson, June 15 at 7:30 am, Gull Beach."
      - user: no waves forecast lol. delete it
      - call: DeleteAgenda
        arguments: {token: xpb0bbfqx1lbl1o8j2, content: Surf lesson, time: "2025-06-15 07:30:00", location: Gull Beach}
      - say: The surf lesson is off your agenda. Better luck with the next swell.

  - id: launch-meeting
    turns:
      - user: I need to book a meeting called Launch checklist on June 18, from 2 to 3 pm.
      - say: Where will it be, and who is coming? I'll also need your username and password.
      - user: >-
          Cedar Room, with Ines Duarte, Marcus Bell and Siobhan O'Rourke. My username is priya_n, password Monsoon-77.
      - call: GetUserToken
        arguments: {username: priya_n, password: Monsoon-77}
      - call: AddMeeting
        arguments:
          token: d7o9my3tlkirece1a6
          meeting_topic: Launch checklist
          start_time: "2025-06-18 14:00:00"
          end_time: "2025-06-18 15:00:00"
          location: Cedar Room
          attendees: [Ines Duarte, Marcus Bell, Siobhan O'Rourke]
      - say: >-
          Launch checklist is booked for June 18, 2 to 3 pm, in the Cedar Room with Ines Duarte, Marcus Bell and Siobhan
          O'Rourke.

  - id: sprint-planning-slips
    turns:
      - user: >-
          Sprint planning on June 16 currently runs 10:00 to 11:30 in Room 2B with Noor Aziz and Felix Braun. Push the
          whole thing back two hours. Username tomasz, password pierogi88.
      - call: GetUserToken
        arguments: {username: tomasz, password: pierogi88}
      - call: ModifyMeeting
        arguments:
          token: 1ib010d7gpwb6gf4pr
          meeting_topic: Sprint planning
          start_time: "2025-06-16 12:00:00"
          end_time: "2025-06-16 13:30:00"
          location: Room 2B
          attendees: [Noor Aziz, Felix Braun]
      - say: Sprint planning now runs from 12:00 to 13:30 on June 16, still in Room 2B with Noor Aziz and Felix Braun.

  - id: critique-called-off
    turns:
      - user: Did my Design critique meeting get saved? June 17, 3 to 4 pm, Studio 3, with Theo Marsh and Yuki Tan.
      - say: Let me check. What are your username and password?
      - user: I'm maya and the password is sunflower42
      - call: GetUserToken
        arguments: {username: maya, password: sunflower42}
      - call: QueryMeeting
        arguments:
          token: ql9mh9y4f43ku4fkc8
          meeting_topic: Design critique
          start_time: "2025-06-17 15:00:00"
          end_time: "2025-06-17 16:00:00"
          location: Studio 3
          attendees: [Theo Marsh, Yuki Tan]
      - say: Yes, Design critique is booked for June 17, 3 to 4 pm, in Studio 3 with Theo Marsh and Yuki Tan.
      - user: Oh wait, Yuki's just told me she's away that week. Cancel it, please.
      - call: DeleteMeeting
        arguments:
          token: ql9mh9y4f43ku4fkc8
          meeting_topic: Design critique
          start_time: "2025-06-17 15:00:00"
          end_time: "2025-06-17 16:00:00"
          location: Studio 3
          attendees: [Theo Marsh, Yuki Tan]
      - say: The Design critique meeting is cancelled.

  - id: sign-up
    turns:
      - user: Hi, I'm new. How do I get an account?
      - say: I can make one for you. Which username, password and email address would you like to use?
      - user: Username wren, password hedgerow12, email wren@example.org
      - call: RegisterUser
        arguments: {username: wren, password: hedgerow12, email: wren@example.org}
      - say: Welcome, wren. Your account is ready.
      - user: Great. Now set me an alarm for 6:40 am on June 16.
      - call: AddAlarm
        arguments: {token: kn45jndlun45u5aiew, time: "2025-06-16 06:40:00"}
      - say: Your alarm is set for 6:40 am on June 16.

  - id: locked-out
    turns:
      - user: I've forgotten my password. Again.
      - say: It happens. What are your username and the email address on the account?
      - user: Username hamid, email hamid@example.org
      - call: ForgotPassword
        arguments: {status: Forgot Password, username: hamid, email: hamid@example.org}
      - say: A verification code has been issued. Tell me the code and the new password you would like.
      - user: The code is 970420. Make the new password pistachio19
      - call: ForgotPassword
        arguments: {status: Verification Code, verification_code: 970420, new_password: pistachio19}
      - say: Your password has been reset. You can log in with the new one now.

  - id: stronger-password
    turns:
      - user: >-
          Apparently having your birth year in your password is a bad idea. I'm freya. Change mine from fjord1987 to
          Puffin-Kayak-58 please.
      - call: GetUserToken
        arguments: {username: freya, password: fjord1987}
      - call: ModifyPassword
        arguments: {token: c0rmzgpyfo5tmk1fng, old_password: fjord1987, new_password: Puffin-Kayak-58}
      - say: Your password has been changed.

  - id: close-the-spare-account
    turns:
      - user: I seem to have two accounts and I'd like to get rid of the old one.
      - say: Which account should I delete, and what is its password? This can't be undone.
      - user: Delete maya_old, password daisy2016. Yes, I'm sure. Leave the one called maya alone.
      - call: GetUserToken
        arguments: {username: maya_old, password: daisy2016}
      - call: DeleteAccount
        arguments: {token: t90cliuqms62pozui6}
      - say: The account maya_old is deleted. I haven't touched maya.

  - id: whose-token
    turns:
      - user: >-
          I found the token 2amq7pnw0x6sotrqdq in one of our household's scripts. Is it still valid, and whose is it?
      - call: CheckToken
        arguments: {token: 2amq7pnw0x6sotrqdq}
      - say: It is still valid, and it belongs to the user kenji.

  - id: first-bank-account
    turns:
      - user: I'd like to open a bank account.
      - say: Happy to help. I need an account identifier, a password and your full name.
      - user: Let's use the identifier wren-savings and the password acorn5150. My name is Wren D'Arcy.
      - call: OpenBankAccount
        arguments: {account: wren-savings, password: acorn5150, name: Wren D'Arcy}
      - say: The account wren-savings is now open in the name of Wren D'Arcy.

  - id: book-the-doctor
    turns:
      - user: Could you book my son in with Dr. Okafor on June 24? No, sorry, he has a school trip that day. June 25.
      - say: What is your son's full name?
      - user: His name's Arlo Brennan.
      - call: AppointmentRegistration
        arguments: {patient_name: Arlo Brennan, date: "2025-06-25", doctor_name: Dr. Okafor}
      - say: Arlo Brennan is booked with Dr. Okafor on June 25. The appointment ID is 98844064.

  - id: which-doctor-tomorrow
    turns:
      - user: This is Priya Nair. I've an appointment tomorrow but I can't remember who with.
      - call: GetToday
      - call: QueryRegistration
        arguments: {patient_name: Priya Nair, date: "2025-06-11"}
      - say: You are seeing Dr. Castellanos tomorrow, June 11. The appointment ID is 62930475.
      - user: Could I keep the day but see Dr. Haddad instead?
      - call: ModifyRegistration
        arguments: {appointment_id: "62930475", new_appointment_doctor: Dr. Haddad}
      - say: Yes. Tomorrow's appointment is now with Dr. Haddad.

  - id: feeling-better
    turns:
      - user: My knee has sorted itself out, so cancel appointment 51829364.
      - call: CancelRegistration
        arguments: {appointment_id: "51829364"}
      - say: Appointment 51829364 is cancelled. I'm glad your knee is better.

  - id: appointment-a-week-later
    turns:
      - user: I need to move my doctor's appointment.
      - say: What is the appointment ID, and which date would suit you?
      - user: The ID is 84152697. It's on July 2 now, and I'd like exactly one week later, with the same doctor.
      - call: ModifyRegistration
        arguments: {appointment_id: "84152697", new_appointment_date: "2025-07-09"}
      - say: Your appointment has moved to July 9, with the same doctor.

  - id: log-morning-readings
    turns:
      - user: "Log these for user P1002, taken June 10 at 7:05 am: weight 81.6, heart_rate 64."
      - call: RecordHealthData
        arguments:
          user_id: P1002
          time: "2025-06-10 07:05:00"
          health_data: [{name: weight, value: "81.6"}, {name: heart_rate, value: "64"}]
      - say: I've recorded a weight of 81.6 and a heart rate of 64 for June 10 at 7:05 am.

  - id: blood-pressure-trend
    turns:
      - user: Is my blood pressure actually coming down? I've been walking every day.
      - say: Let's see. What is your user ID, and which period should I look at?
      - user: My ID is P1001. Look from 6 am on June 1 to 6 pm on June 9.
      - call: QueryHealthData
        arguments: {user_id: P1001, start_time: "2025-06-01 06:00:00", end_time: "2025-06-09 18:00:00"}
      - say: Yes. It went from 134/86 on June 2 to 129/84 on June 5 and 125/81 on June 8.

  - id: sore-throat
    turns:
      - user: Woke up with a sore throat. What might be causing it?
      - call: SymptomSearch
        arguments: {symptom: sore throat}
      - say: >-
          It could be a common cold, which usually brings a runny nose, or strep throat, which brings sudden pain and
          fever without a cough. See a doctor if it is severe or doesn't ease.

  - id: nosebleed
    turns:
      - user: quick my kid has a nosebleed, do I tip her head back??
      - call: EmergencyKnowledge
        arguments: {symptom: nosebleed}
      - say: >-
          No. Sit her down, lean her forward and pinch the soft part of her nose for 10 to 15 minutes. Get urgent care
          if it doesn't stop.

  - id: itchy-eyes
    turns:
      - user: I've had itchy eyes all week. Any idea why?
      - call: SymptomSearch
        arguments: {symptom: itchy eyes}
      - say: >-
          Two common causes are hay fever, which comes with sneezing and a runny nose, and dry eye, which is often worse
          after long spells at a screen.
      - user: I have been sneezing. Book me in with Dr. Whitlock on June 16, name Freya Solberg.
      - call: AppointmentRegistration
        arguments: {patient_name: Freya Solberg, date: "2025-06-16", doctor_name: Dr. Whitlock}
      - say: You're booked with Dr. Whitlock on June 16. Your appointment ID is 58255147.

  - id: bedtime-scene
    turns:
      - user: >-
          Make a new scene called bedtime with two devices: the hall light, described as "Off", and the fan, described
          as "Low speed".
      - call: AddScene
        arguments:
          name: bedtime
          devices: [{name: hall light, description: "Off"}, {name: fan, description: Low speed}]
      - say: The bedtime scene is ready, with the hall light off and the fan on low speed.

  - id: movie-night-without-the-lamp
    turns:
      - user: What's in my movie night scene?
      - call: QueryScene
        arguments: {name: movie night}
      - say: It has the floor lamp dimmed to 20%, the projector on and the soundbar in cinema mode.
      - user: The floor lamp glares on the screen. Take it out and leave the other two as they are.
      - call: ModifyScene
        arguments:
          name: movie night
          devices: [{name: projector, description: "On"}, {name: soundbar, description: Cinema mode}]
      - say: Movie night now has just the projector and the soundbar.

  - id: summer-clear-out
    turns:
      - user: It's June, we really don't need the winter evening scene. Delete it.
      - call: DeleteScene
        arguments: {name: winter evening}
      - say: The winter evening scene is deleted.

  - id: slow-cooker
    turns:
      - user: Switch the slow cooker on at 11 am on June 12, then off again six hours later.
      - call: TimedSwitch
        arguments: {name: slow cooker, time: "2025-06-12 11:00:00", on: true}
      - call: TimedSwitch
        arguments: {name: slow cooker, time: "2025-06-12 17:00:00", on: false}
      - say: The slow cooker will turn on at 11 am on June 12 and off at 5 pm.

  - id: rain-on-the-way
    turns:
      - user: Rain's forecast, so cancel the sprinkler's timer.
      - say: Which date and time is it set for?
      - user: The one that turns it on at 5:30 am on June 12.
      - call: CancelTimedSwitch
        arguments: {name: sprinkler, time: "2025-06-12 05:30:00"}
      - say: Cancelled. The sprinkler won't come on at 5:30 am on June 12.

  - id: family-hotel
    turns:
      - user: We'd like to stay at Juniper Lodge for four nights from July 18.
      - say: How many rooms do you need, and for how many adults and children?
      - user: Two rooms. It's me, my husband, my mother and our two little ones.
      - call: BookHotel
        arguments:
          hotel_name: Juniper Lodge
          check_in_time: "2025-07-18"
          check_out_time: "2025-07-22"
          room_count: 2
          adult_count: 3
          child_count: 2
      - say: >-
          You have two rooms at Juniper Lodge from July 18 to 22, for three adults and two children. Your order ID is 5.

  - id: shares-worth
    turns:
      - user: What was the ZORB share price on June 6?
      - call: QueryStock
        arguments: {stock_code: ZORB, date: "2025-06-06"}
      - say: ZORB was at 44.00 on June 6.
      - user: I hold 135 shares. Use the calculator to work out what they were worth that day.
      - call: Calculator
        arguments: {formula: 135*44}
      - say: Your 135 shares were worth 5,940.

  - id: stock-yesterday
    turns:
      - user: QUILL price yesterday?
      - call: GetToday
      - call: QueryStock
        arguments: {stock_code: QUILL, date: "2025-06-09"}
      - say: QUILL was at 112.80 yesterday, June 9.

  - id: on-this-day
    turns:
      - user: I open every class with a fact about the day's date. What have you got for today?
      - call: GetToday
      - call: QueryHistoryToday
        arguments: {date: "06-10"}
      - say: >-
          On June 10, 1829, Oxford beat Cambridge in the first Boat Race. On the same day in 2003, NASA launched the
          Spirit rover to Mars.

  - id: axolotl
    turns:
      - user: My daughter wants an axolotl and I don't even know what that is. Can you look it up?
      - call: Wiki
        arguments: {keyword: axolotl}
      - say: >-
          It's a salamander from the lakes of the Valley of Mexico. It keeps its gills as an adult and can regrow lost
          limbs.

  - id: sourdough-search
    turns:
      - user: Search the web for sourdough starter tips.
      - call: SearchEngine
        arguments: {keyword: sourdough starter tips}
      - say: >-
          I found two guides. To make a starter, mix equal weights of flour and water and feed it daily for about a
          week. To revive a sluggish one, keep it warm and feed it twice a day with some wholemeal flour.

  - id: alt-text
    turns:
      - user: I need alt text for a picture on my blog.
      - say: Sure. What is the picture's URL?
      - user: https://example.com/photos/beach.jpg
      - call: ImageCaption
        arguments: {url: "https://example.com/photos/beach.jpg"}
      - say: You could use "A brown dog leaping for a red frisbee on a sandy beach."

  - id: station-announcement
    turns:
      - user: >-
          I recorded an announcement at the station and didn't catch a word. Can you write it out?
          https://example.org/audio/station.wav
      - call: SpeechRecognition
        arguments: {url: "https://example.org/audio/station.wav"}
      - say: It says "Le train pour Lyon partira de la voie trois."
      - user: And in English?
      - call: Translate
        arguments: {src: Le train pour Lyon partira de la voie trois., tgt_lang: en}
      - say: >-
          "The train to Lyon will leave from platform three."

  - id: peanut-allergy
    turns:
      - user: Translate "I'm allergic to peanuts" from English to French.
      - call: Translate
        arguments: {src: I'm allergic to peanuts, src_lang: en, tgt_lang: fr}
      - say: In French it is "Je suis allergique aux cacahuètes".
      - user: We're driving on to Munich afterwards, so from English to German too, please.
      - call: Translate
        arguments: {src: I'm allergic to peanuts, src_lang: en, tgt_lang: de}
      - say: In German it is "Ich bin allergisch gegen Erdnüsse".

  - id: pets-in-the-lease
    turns:
      - user: My lease is at https://example.com/docs/lease.txt and I can't face reading it. Are pets allowed?
      - call: DocumentQA
        arguments: {url: "https://example.com/docs/lease.txt", question: "Are pets allowed?"}
      - say: Cats are allowed, but a dog needs the landlord's written consent.
      - user: >-
          Right. Email landlord@example.com with the subject "Permission for a dog" and the text "I'd like to adopt a
          small dog. Would you give your written consent?"
      - call: SendEmail
        arguments:
          receiver: landlord@example.com
          subject: Permission for a dog
          content: I'd like to adopt a small dog. Would you give your written consent?
      - say: I've sent the email to landlord@example.com.

  - id: running-late
    turns:
      - user: Email noor@example.org that I'm running late.
      - say: What should the subject and the message be?
      - user: Subject "Running late". Message "The train's stuck, please don't wait for me."
      - call: SendEmail
        arguments:
          receiver: noor@example.org
          subject: Running late
          content: The train's stuck, please don't wait for me.
      - say: Your email to noor@example.org has been sent.

  - id: wrong-half-of-the-day
    turns:
      - user: >-
          I'm on nights next week. Alarm for June 17 at 6:30, please. Username zanele, password jacaranda5. That's 6:30
          pm, mind!
      - call: GetUserToken
        arguments: {username: zanele, password: jacaranda5}
      - call: AddAlarm
        arguments: {token: 8qed1zdn1d6hesvq23, time: "2025-06-17 18:30:00"}
      - say: Your alarm is set for 6:30 pm on June 17.
      - user: Actually that's cutting it fine. Make it 45 minutes earlier.
      - call: ModifyAlarm
        arguments: {token: 8qed1zdn1d6hesvq23, from_time: "2025-06-17 18:30:00", to_time: "2025-06-17 17:45:00"}
      - say: It will now ring at 5:45 pm on June 17.
