# Level 2, Retrieve+Call: the model is given only API Search, and must find each API before it calls it.
# Results come from running the calls on tables/assistant.json, with the clock at Tuesday 2025-06-10.
version: 1
origin: model-written
world: assistant
group: level-2
tools: [ToolSearcher]
dialogues:
  - id: find-a-calculator
    turns:
      - user: What's 1875 divided by 15? Use a calculator, I need to be sure.
      - call: ToolSearcher
        arguments: {keywords: calculate a division}
      - call: Calculator
        arguments: {formula: 1875/15}
      - say: 1875 divided by 15 is 125.

  - id: wake-for-the-ferry
    turns:
      - user: Wake me at 5:20 am on June 21, I have a ferry to catch.
      - call: ToolSearcher
        arguments: {keywords: set a wake-up alarm}
      - say: I can set that alarm. What are your username and password?
      - user: Username freya, password fjord1987
      - call: GetUserToken
        arguments: {username: freya, password: fjord1987}
      - call: AddAlarm
        arguments: {token: c0rmzgpyfo5tmk1fng, time: "2025-06-21 05:20:00"}
      - say: Your alarm is set for 5:20 am on June 21.

  - id: can-i-afford-it
    turns:
      - user: There's a second-hand bike going for 450. Have I got enough in the bank? I'm tomasz, password pierogi88.
      - call: ToolSearcher
        arguments: {keywords: check bank balance}
      - call: GetUserToken
        arguments: {username: tomasz, password: pierogi88}
      - call: QueryBalance
        arguments: {token: 1ib010d7gpwb6gf4pr}
      - say: Not quite. Your balance is 327.15, which is less than the 450 you need.

  - id: kitchen-burn
    turns:
      - user: Just leant on the oven door and I've got a burn on my arm. What do I do??
      - call: ToolSearcher
        arguments: {keywords: first aid for a burn}
      - call: EmergencyKnowledge
        arguments: {symptom: burn}
      - say: >-
          Cool it under running water for 20 minutes, take off any rings, then cover it loosely with cling film. Don't
          use ice or butter. Get urgent care if it is large or deep.

  - id: dizzy-spells
    turns:
      - user: I keep getting dizziness when I roll over in bed. What could that be?
      - call: ToolSearcher
        arguments: {keywords: possible causes of a symptom}
      - call: SymptomSearch
        arguments: {symptom: dizziness}
      - say: >-
          It could be positional vertigo, a brief spinning set off by moving the head, or dehydration. As it keeps
          happening, it's worth seeing a doctor.
      - user: OK, get me in with Dr. Haddad on June 18. I'm Lucia Ferrer.
      - call: ToolSearcher
        arguments: {keywords: book a doctor's appointment}
      - call: AppointmentRegistration
        arguments: {patient_name: Lucia Ferrer, date: "2025-06-18", doctor_name: Dr. Haddad}
      - say: You're booked with Dr. Haddad on June 18. Your appointment ID is 69392940.

  - id: lost-appointment-id
    turns:
      - user: >-
          I can't make my doctor's appointment on June 20 and I've lost the letter with the ID. Can you find it? The
          name is Siobhan O'Rourke.
      - call: ToolSearcher
        arguments: {keywords: look up a patient's appointment}
      - call: QueryRegistration
        arguments: {patient_name: Siobhan O'Rourke, date: "2025-06-20"}
      - say: Your appointment on June 20 is with Dr. Whitlock, and its ID is 16374819.
      - user: That's the one. Cancel it, I'll rebook when I'm back.
      - call: ToolSearcher
        arguments: {keywords: cancel a doctor's appointment}
      - call: CancelRegistration
        arguments: {appointment_id: "16374819"}
      - say: Your appointment with Dr. Whitlock on June 20 is cancelled.

  - id: new-day-new-doctor
    turns:
      - user: Please change appointment 27485920 to July 7, and to Dr. Okafor.
      - call: ToolSearcher
        arguments: {keywords: reschedule a doctor's appointment}
      - call: ModifyRegistration
        arguments: {appointment_id: "27485920", new_appointment_date: "2025-07-07", new_appointment_doctor: Dr. Okafor}
      - say: Appointment 27485920 is now on July 7 with Dr. Okafor.

  - id: bins-tomorrow
    turns:
      - user: Tomorrow at 7 pm, remind me to "Put the bins out". Username hamid, password saffron64.
      - call: ToolSearcher
        arguments: {keywords: get today's date}
      - call: GetToday
      - call: ToolSearcher
        arguments: {keywords: create a reminder}
      - call: GetUserToken
        arguments: {username: hamid, password: saffron64}
      - call: AddReminder
        arguments: {token: lm7a7s7oqwr0u5halb, content: Put the bins out, time: "2025-06-11 19:00:00"}
      - say: I'll remind you to put the bins out tomorrow, June 11, at 7 pm.

  - id: bill-is-paid
    turns:
      - user: >-
          paid the electric early for once. you can drop my "Pay the electricity bill" reminder, the one at noon on june
          15
      - call: ToolSearcher
        arguments: {keywords: remove a reminder}
      - say: Well done. What are your username and password?
      - user: ollie, password tidepool9
      - call: GetUserToken
        arguments: {username: ollie, password: tidepool9}
      - call: DeleteReminder
        arguments: {token: xpb0bbfqx1lbl1o8j2, content: Pay the electricity bill, time: "2025-06-15 12:00:00"}
      - say: That reminder is gone.

  - id: open-day
    turns:
      - user: >-
          Add "School open day" to my calendar for 28 June at 10 am, at St Brigid's Hall. My username is kenji and my
          password is maple#2020.
      - call: ToolSearcher
        arguments: {keywords: add an event to the calendar}
      - call: GetUserToken
        arguments: {username: kenji, password: maple#2020}
      - call: AddAgenda
        arguments:
          token: 2amq7pnw0x6sotrqdq
          content: School open day
          time: "2025-06-28 10:00:00"
          location: St Brigid's Hall
      - say: School open day is in your calendar for 28 June at 10 am, at St Brigid's Hall.
      - user: My mistake, it begins at 11. The place is the same.
      - call: ToolSearcher
        arguments: {keywords: change a calendar event}
      - call: ModifyAgenda
        arguments:
          token: 2amq7pnw0x6sotrqdq
          content: School open day
          time: "2025-06-28 11:00:00"
          location: St Brigid's Hall
      - say: I have moved it to 11 am on 28 June.

  - id: volunteer-briefing
    turns:
      - user: Can you get Sipho Ndlovu and Clara Voss together with me for a meeting? Call it Volunteer briefing.
      - call: ToolSearcher
        arguments: {keywords: schedule a meeting}
      - say: When does it start and end, and where? I'll also need your username and password.
      - user: June 23 at 9:15 am, for 45 minutes, in the Boardroom. I'm zanele, password jacaranda5.
      - call: GetUserToken
        arguments: {username: zanele, password: jacaranda5}
      - call: AddMeeting
        arguments:
          token: 8qed1zdn1d6hesvq23
          meeting_topic: Volunteer briefing
          start_time: "2025-06-23 09:15:00"
          end_time: "2025-06-23 10:00:00"
          location: Boardroom
          attendees: [Sipho Ndlovu, Clara Voss]
      - say: Volunteer briefing is booked for June 23, 9:15 to 10 am, in the Boardroom with Sipho Ndlovu and Clara Voss.

  - id: budget-review-off
    turns:
      - user: >-
          The figures aren't ready. Call off the Budget review meeting (June 12, 2 to 3 pm, Cedar Room, Ines Duarte and
          Marcus Bell). Username priya_n, password Monsoon-77.
      - call: ToolSearcher
        arguments: {keywords: cancel a meeting}
      - call: GetUserToken
        arguments: {username: priya_n, password: Monsoon-77}
      - call: DeleteMeeting
        arguments:
          token: d7o9my3tlkirece1a6
          meeting_topic: Budget review
          start_time: "2025-06-12 14:00:00"
          end_time: "2025-06-12 15:00:00"
          location: Cedar Room
          attendees: [Ines Duarte, Marcus Bell]
      - say: The Budget review on June 12 is cancelled.
      - user: >-
          Tell Ines, at ines@example.com. Subject "Budget review cancelled", text "The figures aren't ready. I'll
          suggest a new date soon."
      - call: ToolSearcher
        arguments: {keywords: send an email}
      - call: SendEmail
        arguments:
          receiver: ines@example.com
          subject: Budget review cancelled
          content: The figures aren't ready. I'll suggest a new date soon.
      - say: I've emailed Ines.

  - id: weekend-in-lisbon
    turns:
      - user: Just me, one room, Hotel Andorinha Azul, arriving October 3 and leaving October 6. Book it!
      - call: ToolSearcher
        arguments: {keywords: reserve a hotel room}
      - call: BookHotel
        arguments:
          hotel_name: Hotel Andorinha Azul
          check_in_time: "2025-10-03"
          check_out_time: "2025-10-06"
          room_count: 1
          adult_count: 1
          child_count: 0
      - say: Your room at Hotel Andorinha Azul is booked from October 3 to 6. The order ID is 5.
      - user: Now give me the encyclopedia summary of Lisbon so I can sound informed.
      - call: ToolSearcher
        arguments: {keywords: encyclopedia summary of a topic}
      - call: Wiki
        arguments: {keyword: Lisbon}
      - say: Lisbon is the capital and largest city of Portugal, at the mouth of the Tagus.

  - id: week-of-a-stock
    turns:
      - user: Did MOSSY go up or down between June 2 and June 9?
      - call: ToolSearcher
        arguments: {keywords: share price on a date}
      - call: QueryStock
        arguments: {stock_code: MOSSY, date: "2025-06-02"}
      - call: QueryStock
        arguments: {stock_code: MOSSY, date: "2025-06-09"}
      - say: It went up, from 7.15 on June 2 to 8.25 on June 9.

  - id: birthday-history
    turns:
      - user: I'm writing a toast for my aunt, whose birthday is July 20. Did anything big happen on that date?
      - call: ToolSearcher
        arguments: {keywords: historical events on a date}
      - call: QueryHistoryToday
        arguments: {date: "07-20"}
      - say: Yes. On July 20, 1969, Apollo 11 landed on the Moon, and on the same day in 1976 Viking 1 landed on Mars.

  - id: called-laconic
    turns:
      - user: My manager called me laconic. Should I be offended?
      - call: ToolSearcher
        arguments: {keywords: definition of a word}
      - call: Dictionary
        arguments: {keyword: laconic}
      - say: Probably not. Laconic just means using very few words.

  - id: shop-sign
    turns:
      - user: There's a sign on the bakery door that says "Cerrado por vacaciones". What's that in English?
      - call: ToolSearcher
        arguments: {keywords: translate text}
      - call: Translate
        arguments: {src: Cerrado por vacaciones, tgt_lang: en}
      - say: It means "Closed for the holidays".

  - id: voicemail
    turns:
      - user: I'm in a lecture and can't listen to this. What does it say? https://example.com/audio/voicemail.wav
      - call: ToolSearcher
        arguments: {keywords: transcribe an audio recording}
      - call: SpeechRecognition
        arguments: {url: "https://example.com/audio/voicemail.wav"}
      - say: It's Brindle Motors. Your car is ready, and they're open until six.

  - id: describe-a-photo
    turns:
      - user: >-
          My screen reader can't tell me what's in the picture my sister sent. It's at https://example.org/img/desk.png
      - call: ToolSearcher
        arguments: {keywords: describe a picture}
      - call: ImageCaption
        arguments: {url: "https://example.org/img/desk.png"}
      - say: It shows a grey cat asleep on a laptop keyboard.

  - id: kettle-warranty
    turns:
      - user: My kettle has died and I have a question about its manual.
      - say: What is the manual's URL, and what would you like to know?
      - user: It's at https://example.org/docs/kettle-manual.txt. How long is the warranty?
      - call: ToolSearcher
        arguments: {keywords: answer a question about a document}
      - call: DocumentQA
        arguments: {url: "https://example.org/docs/kettle-manual.txt", question: "How long is the warranty?"}
      - say: The warranty lasts two years from the date of purchase.

  - id: heat-pump-reading
    turns:
      - user: Find me something online about heat pumps.
      - call: ToolSearcher
        arguments: {keywords: search the web}
      - call: SearchEngine
        arguments: {keyword: heat pumps}
      - say: >-
          I found two articles. "How heat pumps work" explains that they move heat indoors from the air or ground, and
          "Heat pumps in old houses" recommends better insulation and larger radiators.

  - id: quiet-dishwasher
    turns:
      - user: The dishwasher is set to start at 2 am on June 11 and it wakes the baby. Scrap that timer.
      - call: ToolSearcher
        arguments: {keywords: cancel a device's timer}
      - call: CancelTimedSwitch
        arguments: {name: dishwasher, time: "2025-06-11 02:00:00"}
      - say: The 2 am timer is cancelled.
      - user: Have it come on at 9:30 that morning instead.
      - call: ToolSearcher
        arguments: {keywords: turn a device on at a set time}
      - call: TimedSwitch
        arguments: {name: dishwasher, time: "2025-06-11 09:30:00", on: true}
      - say: The dishwasher will come on at 9:30 am on June 11.

  - id: garden-party
    turns:
      - user: Guests in an hour! Remind me which devices are in the garden party scene?
      - call: ToolSearcher
        arguments: {keywords: list the devices in a scene}
      - call: QueryScene
        arguments: {name: garden party}
      - say: The garden party scene turns on the patio speaker and the string lights.
      - user: Perfect. Let's have Mas Que Nada to get us in the mood.
      - call: ToolSearcher
        arguments: {keywords: play a song}
      - call: PlayMusic
        arguments: {music_name: Mas Que Nada}
      - say: Playing Mas Que Nada. Enjoy the party!

  - id: fever-chart
    turns:
      - user: Save a temperature of 36.8 for user P1004, measured at 9 am on June 10.
      - call: ToolSearcher
        arguments: {keywords: save a health measurement}
      - call: RecordHealthData
        arguments: {user_id: P1004, time: "2025-06-10 09:00:00", health_data: [{name: temperature, value: "36.8"}]}
      - say: I've saved a temperature of 36.8 for June 10 at 9 am.
      - user: The nurse wants all the readings from 8 pm on June 8 up to 10 am on June 10.
      - call: ToolSearcher
        arguments: {keywords: look up past health readings}
      - call: QueryHealthData
        arguments: {user_id: P1004, start_time: "2025-06-08 20:00:00", end_time: "2025-06-10 10:00:00"}
      - say: >-
          The temperature was 38.6 at 9 pm on June 8, 37.9 at 9 am and 37.1 at 9 pm on June 9, and 36.8 at 9 am on June
          10.

  - id: shared-password
    turns:
      - user: I think my old flatmate knows my password. I want to change it.
      - call: ToolSearcher
        arguments: {keywords: change my password}
      - say: What are your username and current password, and what should the new one be?
      - user: Username lucia. It's naranja31 now, and I want Limonero-204
      - call: GetUserToken
        arguments: {username: lucia, password: naranja31}
      - call: ModifyPassword
        arguments: {token: ndnqyo3nzgyys8yjd3, old_password: naranja31, new_password: Limonero-204}
      - say: Your password has been changed.

  - id: snooze-in-advance
    turns:
      - user: Shift my June 12 alarm from 6:45 am to 7:10 am. Username kenji, password maple#2020.
      - call: ToolSearcher
        arguments: {keywords: change the time of an alarm}
      - call: GetUserToken
        arguments: {username: kenji, password: maple#2020}
      - call: ModifyAlarm
        arguments: {token: 2amq7pnw0x6sotrqdq, from_time: "2025-06-12 06:45:00", to_time: "2025-06-12 07:10:00"}
      - say: Your alarm on June 12 will now ring at 7:10 am.
