# Each domain's tools, in the order in which upstream lists them to a model. The schemas are upstream's, and every
# parameter is required. The descriptions are ours, with the hints that upstream's give.
#
# original_digest is the SHA-256 of upstream's own definitions, as `json.dumps(tools, sort_keys=True)` writes them.

retail:
  original_digest: eaf16ffafcc143f9e618efd9c7e1a0bfea819ccc2b2cb12251915522d1b4ce2a
  tools:
    calculate: &calculate
      description: Work out an arithmetic expression. The result is rounded to two decimal places.
      parameters:
        expression:
          description: Numbers, spaces, round brackets and + - * /, such as '(12.5 + 3) * 2'.
          type: string

    cancel_pending_order:
      description: >-
        Cancel a pending order. One that is processed or delivered cannot be cancelled. The payment is refunded: to a
        gift card at once, and otherwise in 5 to 7 business days. First explain the details to the user, and get their
        explicit confirmation (yes or no).
      writes: true
      parameters:
        order_id: &order_id
          description: The order's id, which begins with '#', such as '#W0000000'.
          type: string
        reason:
          description: Either 'no longer needed' or 'ordered by mistake'.
          type: string

    exchange_delivered_order_items:
      description: >-
        Ask to exchange items of a delivered order for other variants of the same products. An order can have only one
        return or exchange, so include every item. First explain the details to the user, and get their explicit
        confirmation (yes or no).
      writes: true
      parameters:
        order_id: *order_id
        item_ids: &item_ids
          description: The ids of the items to replace, such as '1234567890'. An id may occur more than once.
          items:
            type: string
          type: array
        new_item_ids: &new_item_ids
          description: >-
            The ids of the new items. Each replaces the item at the same position in item_ids, and must be a variant
            of the same product. An id may occur more than once.
          items:
            type: string
          type: array
        payment_method_id: &payment_method_id
          description: >-
            The payment method that pays or is refunded the difference, such as 'gift_card_0000000' or
            'credit_card_0000000'. The user's and the order's details list them.
          type: string

    find_user_id_by_name_zip:
      description: >-
        Find a user's id from their name and zip code. Use it only if they cannot give an email address, or theirs is
        not found.
      parameters:
        first_name:
          description: The first name, such as 'Jane'.
          type: string
        last_name:
          description: The last name, such as 'Roe'.
          type: string
        zip: &zip
          description: The zip code, such as '80279'.
          type: string

    find_user_id_by_email:
      description: Find a user's id from their email address.
      parameters:
        email:
          description: The address, such as 'jane@example.com'.
          type: string

    get_order_details:
      description: Get an order's status, items, address and payments.
      parameters:
        order_id: *order_id

    get_product_details:
      description: Get a product's variants, with each one's item id, options, availability and price.
      parameters:
        product_id:
          description: The product's id, such as '9876543210'. A product id is not an item id.
          type: string

    get_item_details:
      description: Get the options, availability and price of one item, which is a variant of a product.
      parameters:
        item_id:
          description: The item's id, such as '1234567890'. An item id is not a product id.
          type: string

    get_user_details:
      description: Get a user's details, with their payment methods and the ids of their orders.
      parameters:
        user_id: &user_id
          description: The user's id, such as 'jane_roe_1234'.
          type: string

    list_all_product_types:
      description: >-
        List the name and product id of every product. Each product has variants, with item ids of their own.
      parameters: {}

    modify_pending_order_address:
      description: >-
        Change the shipping address of a pending order. First explain the details to the user, and get their explicit
        confirmation (yes or no).
      writes: true
      parameters:
        order_id: *order_id
        address1: &address1
          description: The address's first line, such as '12 Oak Street'.
          type: string
        address2: &address2
          description: Its second line, such as 'Suite 4', or '' for none.
          type: string
        city: &city
          description: The city, such as 'Denver'.
          type: string
        state: &state
          description: The state, such as 'CO'.
          type: string
        country: &country
          description: The country, such as 'USA'.
          type: string
        zip: *zip

    modify_pending_order_items:
      description: >-
        Replace items of a pending order with other variants of the same products. This can be done only once for an
        order, so include every item. First explain the details to the user, and get their explicit confirmation (yes
        or no).
      writes: true
      parameters:
        order_id: *order_id
        item_ids: *item_ids
        new_item_ids: *new_item_ids
        payment_method_id: *payment_method_id

    modify_pending_order_payment:
      description: >-
        Change how a pending order is paid for. The old payment method is refunded. First explain the details to the
        user, and get their explicit confirmation (yes or no).
      writes: true
      parameters:
        order_id: *order_id
        payment_method_id:
          description: >-
            The new payment method, such as 'gift_card_0000000' or 'credit_card_0000000'. The user's and the order's
            details list them.
          type: string

    modify_user_address:
      description: >-
        Change a user's default address. First explain the details to the user, and get their explicit confirmation
        (yes or no).
      writes: true
      parameters:
        user_id: *user_id
        address1: *address1
        address2: *address2
        city: *city
        state: *state
        country: *country
        zip: *zip

    return_delivered_order_items:
      description: >-
        Ask to return items of a delivered order. The user then gets an email on how to send them back. An order can
        have only one return or exchange, so include every item. First explain the details to the user, and get their
        explicit confirmation (yes or no).
      writes: true
      parameters:
        order_id: *order_id
        item_ids:
          description: The ids of the items to return, such as '1234567890'. An id may occur more than once.
          items:
            type: string
          type: array
        payment_method_id:
          description: >-
            The payment method to refund, such as 'gift_card_0000000' or 'credit_card_0000000'. The user's and the
            order's details list them.
          type: string

    transfer_to_human_agents: &transfer_to_human_agents
      description: >-
        Hand the user over to a human agent. Do so only if the user asks for one, or if the policy and the tools
        cannot settle the request.
      parameters:
        summary:
          description: What the user needs, in brief.
          type: string

airline:
  original_digest: fd3c4f3bb391d4db2ed70db5d6c27e1434579b2036b91014aa60ec5271c96818
  tools:
    book_reservation:
      description: Book a new reservation.
      writes: true
      parameters:
        user_id: &airline_user_id
          description: The user's id, such as 'jane_roe_1234'.
          type: string
        origin: &origin
          description: The IATA code of the airport to leave from, such as 'SFO'.
          type: string
        destination: &destination
          description: The IATA code of the airport to arrive at, such as 'JFK'.
          type: string
        flight_type:
          description: Whether the trip includes the way back.
          enum: [round_trip, one_way]
          type: string
        cabin: &cabin
          description: The cabin, which is the same on every flight.
          enum: [business, economy, basic_economy]
          type: string
        flights:
          description: Every flight of the trip, in order.
          items: &flight
            properties:
              flight_number: &flight_number
                description: The flight number, such as 'HAT001'.
                type: string
              date: &date
                description: The day of departure as YYYY-MM-DD, such as '2024-05-01'.
                type: string
            required: [flight_number, date]
            title: FlightInfo
            type: object
          type: array
        passengers: &passengers
          description: Every passenger.
          items:
            properties:
              first_name:
                description: The first name.
                type: string
              last_name:
                description: The last name.
                type: string
              dob:
                description: The date of birth, as YYYY-MM-DD.
                type: string
            required: [first_name, last_name, dob]
            title: Passenger
            type: object
          type: array
        payment_methods:
          description: The payments, which must add up to the total price.
          items:
            properties:
              payment_id:
                description: The id of one of the user's credit cards, gift cards or certificates.
                type: string
              amount:
                description: The dollars to pay with it.
                type: integer
            required: [payment_id, amount]
            title: Payment
            type: object
          type: array
        total_baggages: &total_baggages
          description: The number of checked bags in the whole reservation, free ones included.
          type: integer
        nonfree_baggages: &nonfree_baggages
          description: How many of those bags are not free.
          type: integer
        insurance:
          description: Whether the user buys travel insurance.
          enum: ['yes', 'no']
          type: string

    calculate: *calculate

    cancel_reservation:
      description: Cancel a whole reservation.
      writes: true
      parameters:
        reservation_id: &reservation_id
          description: The reservation's id, such as 'AB12CD'.
          type: string

    get_reservation_details:
      description: Get a reservation's flights, passengers, bags and payments.
      parameters:
        reservation_id: *reservation_id

    get_user_details:
      description: Get a user's details, with their payment methods and the ids of their reservations.
      parameters:
        user_id: *airline_user_id

    list_all_airports:
      description: List every airport, with its IATA code and its city.
      parameters: {}

    search_direct_flight:
      description: Find the direct flights between two airports on one day, with their free seats and prices.
      parameters:
        origin: *origin
        destination: *destination
        date: *date

    search_onestop_flight:
      description: Find the one-stop trips between two airports that start on one day. Each is a pair of flights.
      parameters:
        origin: *origin
        destination: *destination
        date: *date

    send_certificate:
      description: "Give a user a travel certificate. Take care: it cannot be taken back."
      writes: true
      parameters:
        user_id: *airline_user_id
        amount:
          description: The certificate's value in dollars.
          type: integer

    transfer_to_human_agents: *transfer_to_human_agents

    update_reservation_baggages:
      description: Set the number of checked bags in a reservation. Added bags that are not free are charged.
      writes: true
      parameters:
        reservation_id: *reservation_id
        total_baggages: *total_baggages
        nonfree_baggages: *nonfree_baggages
        payment_id: &payment_id
          description: >-
            The id of one of the user's payment methods, such as 'credit_card_0000000' or 'gift_card_0000000'.
          type: string

    update_reservation_flights:
      description: >-
        Change the flights or the cabin of a reservation. The difference in price is charged or refunded.
      writes: true
      parameters:
        reservation_id: *reservation_id
        cabin: *cabin
        flights:
          description: Every flight of the whole reservation after the change. List the unchanged ones too.
          items: *flight
          type: array
        payment_id: *payment_id

    update_reservation_passengers:
      description: Replace the passengers of a reservation. Their number cannot change.
      writes: true
      parameters:
        reservation_id: *reservation_id
        passengers: *passengers

    get_flight_status:
      description: Get the status of a flight on one day.
      parameters:
        flight_number: *flight_number
        date: *date
