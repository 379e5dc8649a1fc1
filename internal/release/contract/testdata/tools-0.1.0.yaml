# The tools of the MCP server up, each pinned as it was when it was imported. This file is yours to edit.
# A tool that is new or has changed is withheld until "doorsill import mcp --name up" has shown it and you accept.
version: 1

connectors:
  up:
    mcp:
      url: http://tools.test
      timeout: 60s

# To let a tool run without asking, move its name to the rule that allows. To forbid it, remove its name.
policy:
  - name: up-approve
    then: approve
    approvers:
      self: true
    actions:
      - up.refund
      - up.update

actions:
  up.refund:
    effect: irreversible
    mcp:
      name: refund
    input:
      type: object
      required: [cents, idempotency_key]
      properties:
        cents:
          type: integer
        idempotency_key:
          type: string
    execute:
      connector: up
      tool: refund
      pin: sha256:32abf67648f9a81a1ca3403983bc3b8e68b9c9ee5067894432bafb6abed96aad
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  up.update:
    effect: irreversible
    mcp:
      name: update
    input:
      type: object
      required: [title, id]
      properties:
        colour:
          type: ['null', string]
          enum: [red, green]
        id:
          type: string
        owner:
          type: object
          properties:
            name:
              type: string
            notify:
              type: boolean
              default: true
        priority:
          type: string
          default: medium
        title:
          type: string
    execute:
      connector: up
      tool: update
      pin: sha256:cb469b06468b98f901728bc307234cd9ec17fe8c491babe336a3725f399ac6fe
      arguments: ${{ args }}
    readback: none
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s
