# Governs a travel agency, and the Temporal that runs its trips. main.go starts both.
version: 1

use: [temporal@1]

connectors:
  temporal:
    http:
      url: http://${{ env.TEMPORAL_HTTP }}/api/v1/namespaces/default
  agency:
    http:
      url: ${{ env.AGENCY_URL }}
      timeout: 2m

actions:
  trip.book:
    description: Book one part of a trip.
    effect: reversible
    input: &part
      required: [trip, part]
      properties:
        trip: {type: string}
        part: {enum: [flight, hotel, car]}
    resource: &trip trip:${{ args.trip }}
    # A retried activity has the same identity, so it joins the first intent.
    identity: &one-part ["${{ args.trip }}", "${{ args.part }}"]
    # Without this check, a stalled worker that wakes up could redo a step that failed or was undone.
    require: &going
      - that: history.all(i, i.action != "trip.cancel" && !(i.state in ["failed", "stopped"]))
        else: the trip has been called off
    execute:
      connector: agency
      post: /bookings
      json: &entry
        reference: ${{ intent.key }}
        trip: ${{ args.trip }}
        part: ${{ args.part }}
    readback: &in-ledger
      connector: agency
      get: /ledger
      pages: {items: result.body}
      find: item.reference == intent.key
    compensate:
      action: trip.cancel
      args:
        trip: ${{ args.trip }}
        part: ${{ args.part }}

  trip.cancel:
    description: Cancel one part of a trip.
    effect: irreversible
    input: *part
    resource: *trip
    identity: *one-part
    execute:
      connector: agency
      post: /cancellations
      json: *entry
    readback: *in-ledger

  trip.pay:
    description: Pay for a trip with the traveller's card.
    effect: irreversible
    input:
      required: [trip]
      properties:
        trip: {type: string}
    resource: *trip
    identity: ${{ args.trip }}
    require: *going
    execute:
      connector: agency
      post: /payments
      json:
        reference: ${{ intent.key }}
        trip: ${{ args.trip }}
      refused: result.status == 402
    readback: *in-ledger

policy:
  - {name: trips, actions: ["trip.*", "temporal.*"], then: allow}
