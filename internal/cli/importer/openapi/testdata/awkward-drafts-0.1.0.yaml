# Drafts from the description of Desk.
# An action is never offered or run while it says draft: true. Delete those that no agent needs. For each of the
# others, settle the comments that start with "Review", and what no description can say:
#   effect     Every change is drafted as irreversible. A POST that only searches is a read.
#   identity   What makes two proposals one effect. If money moves, add amount too.
#   resource   If the API ignores case, give its names one spelling with canonical.
#   refused    Keep only the statuses which prove that nothing happened.
# Then give it a rule like this one, see what "doorsill try" says, and remove its draft: true.
#   policy:
#     - {name: desk, actions: [desk.ACTION], then: approve}
version: 1

connectors:
  desk:
    # Review: no credential is described that can go in a header; if the API takes one, add it under headers
    http:
      url: http://desk.test

actions:
  desk.approve:
    draft: true
    description: POST /approvals
    effect: irreversible
    input:
      required: [request_id]
      properties:
        request_id: {type: string, description: 'What to approve, also used for idempotency.'}
        note: {type: string}
    resource: desk:/approvals
    summary: POST /approvals
    # Review: no refusal is described, so every error leaves doubt; add refused
    execute:
      connector: desk
      post: /approvals
      json:
        request_id: ${{ args.request_id }}
        note: ${{ args.?note }}
    # Review: no GET is known to show this change
    readback: none

  desk.pay:
    draft: true
    description: POST /payments
    effect: irreversible
    input:
      required: [idempotency_key]
      properties:
        idempotency_key: {type: string, maxLength: 45}
        cents: {type: integer}
    resource: desk:/payments
    summary: POST /payments
    # Review: no refusal is described, so every error leaves doubt; add refused
    execute:
      connector: desk
      post: /payments
      json:
        idempotency_key: ${{ args.idempotency_key }}
        cents: ${{ args.?cents }}
    # Review: no GET is known to show this change
    readback: none

  desk.refund:
    draft: true
    description: POST /refunds
    effect: irreversible
    input:
      properties:
        X_Request_Id: {type: string, description: An idempotency key. Sent as X-Request-Id in the header.}
        cents: {type: integer}
    resource: desk:/refunds
    summary: POST /refunds
    # Review: no refusal is described, so every error leaves doubt; add refused
    execute:
      connector: desk
      post: /refunds
      headers:
        X-Request-Id: ${{ args.?X_Request_Id }}
      json:
        cents: ${{ args.?cents }}
    # Review: no GET is known to show this change
    readback: none

  desk.say:
    draft: true
    description: POST /say
    effect: irreversible
    input:
      properties:
        room: {type: string}
    resource: desk:/say
    summary: POST /say
    # Review: no refusal is described, so every error leaves doubt; add refused
    execute:
      connector: desk
      post: /say
      json:
        room: ${{ args.?room }}
    # Review: no GET is known to show this change
    readback: none
