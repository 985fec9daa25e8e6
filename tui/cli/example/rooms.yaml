# What the user says, and the gold calls that answer it. /save in the TUI adds files to this folder.
version: 1
origin: the example that goldcall init writes
dialogues:
  - id: find-a-room
    turns:
      - user: Which rooms are free for 8 people on 2025-06-12?
      - call: find_rooms
        arguments: {day: 2025-06-12, people: 8}
        result: [Maple]
      - say: Only Maple is free and large enough.

  - id: book-the-smallest
    turns:
      - user: Book the smallest room that holds 3 people on 2025-06-13, for the budget review.
      - call: find_rooms
        arguments: {day: 2025-06-13, people: 3}
        result: [Birch, Maple, Oak]
      - call: book_room
        arguments: {room: Birch, day: 2025-06-13, title: budget review}
        result: {booking_id: birch-2025-06-13}
      - say: Birch is booked for the budget review on 2025-06-13.

  - id: change-of-mind
    turns:
      - user: Book Maple on 2025-06-16 for the design workshop.
      - call: book_room
        arguments: {room: Maple, day: 2025-06-16, title: design workshop}
        result: {booking_id: maple-2025-06-16}
      - say: Maple is booked for the design workshop on 2025-06-16.
      - user: Sorry, cancel that.
      - call: cancel_booking
        arguments: {booking_id: maple-2025-06-16}
        result: cancelled
      - say: The booking is cancelled.
