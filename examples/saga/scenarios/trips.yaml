# Run these with: doorsill test --config examples/saga/doorsill.yaml
version: 1

world:
  facts:
    entries: []
  # The agency does not deduplicate requests.
  fixtures:
    agency:
      - request: {get: /ledger}
        result: {body: "${{ facts.entries }}"}
      - request: {post: /bookings}
        effect: booked ${{ request.json.part }}
        set: &entered {entries: "${{ facts.entries + [request.json] }}"}
      - request: {post: /cancellations}
        effect: cancelled ${{ request.json.part }}
        set: *entered
      - request: {post: /payments}
        effect: paid for ${{ request.json.trip }}
        set: *entered

scenarios:
  - name: A trip is booked and paid for, and a retried activity joins its step
    steps:
      - &flight {propose: trip.book, name: flight, args: {trip: trip-1, part: flight}, expect: {state: verified}}
      - <<: *flight
        expect: {duplicate: true}
      - &pay {propose: trip.pay, args: {trip: trip-1}, expect: {state: verified}}
    ledger: [booked flight, paid for trip-1]

  - name: A declined card undoes the bookings, and a stalled worker books no more
    world:
      fixtures:
        agency:
          - {request: {post: /payments}, result: {status: 402}}
    steps:
      - *flight
      - {propose: trip.book, name: hotel, args: {trip: trip-1, part: hotel}}
      - <<: *pay
        expect: {state: failed}
      - compensate: hotel
      - compensate: hotel
        expect: {duplicate: true}
      - compensate: flight
      - <<: *flight
        expect: {decision: blocked, says: the trip has been called off}
      - <<: *pay
        expect: {decision: blocked, says: the trip has been called off}
    ledger: [booked flight, booked hotel, cancelled hotel, cancelled flight]

  - name: Lost replies are found in the agency's ledger
    steps:
      - fault: lose_reply
      - *flight
      - &settle {wait: 20m}             # with no settles_within, the trip takes no other change for 15 minutes
      - fault: lose_reply
      - *pay
      - *settle
      - fault: lose_reply
      - {propose: trip.cancel, args: {trip: trip-1, part: flight}, expect: {state: verified}}
    ledger: [booked flight, paid for trip-1, cancelled flight]

  - name: A lost booking holds up the trip until a person settles it
    steps:
      - fault: lose_request
      - <<: *flight
        expect: {state: unknown}
      - <<: *pay
        expect: {decision: paused, reasons: prior_unknown}
      - wait: 20m
        expect: {state: escalated}
      - resolve: admin
        outcome: not_applied
        force: true
        expect: {state: failed}
    ledger: []
