# Unlocks a lab door for a valid badge, unless the containment alarm is on.
version: 1

connectors:
  locks:
    http:
      url: ${{ env.?LOCKS_URL.orValue("https://locks.example.com") }}
      timeout: 2s
  alarms:
    http:
      url: ${{ env.?ALARMS_URL.orValue("https://alarms.example.com") }}
      timeout: 2s

actions:
  door.unlock:
    description: Unlock a laboratory's door for one passage.
    effect: irreversible
    input:
      required: [door, side]
      properties:
        door: {type: string}
        side: {enum: [outside, inside], description: Where the badge was shown.}
    resource: door:${{ args.door }}
    summary: Unlock ${{ args.door }} from the ${{ args.side }} for ${{ requestor.id }}
    # The same badge more than 5 seconds later is a new request, not a duplicate.
    repeat_after: 5s
    state:
      badge:
        connector: locks
        get: /badges/${{ requestor.id }}
        keep: [doors]
      alarm:
        connector: alarms
        get: /zones/${{ args.door }}
        keep: [containment]
        # If the alarm cannot be read, assume that it is on. The record notes the assumption.
        on_unavailable: {containment: true}
    require:
      - that: args.door in state.badge.doors
        else: the badge does not open this door
    execute:
      connector: locks
      post: /doors/${{ args.door }}/unlock
      json: {passage: "${{ intent.key }}", side: "${{ args.side }}"}
    readback:
      connector: locks
      get: /passages/${{ intent.key }}
      absent: result.status == 404
      applied: result.body.door == args.door
    # A late unlock could admit someone else, so requests expire quickly and are never resent.
    recovery: {attempts: 1, settles_within: 1s, queued_for: 10s, escalate_after: 1m}

policy:
  - name: everyday-access
    actions: [door.unlock]
    then: allow
  # Whoever is inside can always leave.
  - name: containment
    actions: [door.unlock]
    when: state.alarm.containment && args.side == "outside" && !("responder" in requestor.roles)
    then: block
    message: the laboratory is in containment, or its alarm cannot be read
  - name: emergency-entry
    actions: [door.unlock]
    when: state.alarm.containment && args.side == "outside" && "responder" in requestor.roles
    then: approve
    approvers: {role: safety-officer, expires: 2m}
