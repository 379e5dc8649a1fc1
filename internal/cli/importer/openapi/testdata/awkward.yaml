openapi: 3.1.0
info: {title: Desk}
paths:
  /say:
    post:
      operationId: say
      requestBody: {content: {application/json: {schema: {properties: {room: {type: string}}}}}}
      responses:
        "200": {content: {application/json: {schema: {required: [ok], properties: {ok: {type: boolean, enum: [true]}}}}}}
  /ring:
    post:
      operationId: ring
      requestBody: {content: {application/json: {schema: {properties: {room: {type: string}}}}}}
      responses:
        "200": {content: {application/json: {schema: {required: [stat], properties: {stat: {const: rung}}}}}}
  /refunds:
    post:
      operationId: refund
      parameters: [{name: X-Request-Id, in: header, description: An idempotency key., schema: {type: string}}]
      requestBody: {content: {application/json: {schema: {properties: {cents: {type: integer}}}}}}
  /payments:
    post:
      operationId: pay
      requestBody:
        content: {application/json: {schema: {required: [idempotency_key], properties: {idempotency_key: {type: string, maxLength: 45}, cents: {type: integer}}}}}
  /approvals:
    post:
      operationId: approve
      requestBody:
        content:
          application/json:
            schema: {required: [request_id], properties: {request_id: {type: string, description: "What to approve, also used for idempotency."}, note: {type: string}}}
  /payees:
    post:
      operationId: payee
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Payee"}}}}
  /cards:
    post:
      operationId: card
      requestBody: {content: {application/json: {schema: {$ref: "#/components/schemas/Card"}}}}
  /feeds/{id}:
    get:
      responses: {"200": {content: {application/json: {schema: {properties: {driver: {type: string}}}}}}}
    put:
      operationId: feed
      requestBody: {content: {application/json: {schema: {properties: {driver: {type: string}}, additionalProperties: true}}}}
    patch:
      operationId: patch
      requestBody: {content: {application/merge-patch+json: {schema: {properties: {driver: {type: string}}}}}}
  /flags:
    post:
      operationId: flag
      requestBody: {content: {application/json: {schema: {properties: {colour: {type: [string, "null"], enum: [red]}}}}}}
  /labels:
    post:
      operationId: label
      requestBody: {content: {application/x-www-form-urlencoded: {schema: {properties: {colour: {type: [string, "null"]}}}}}}
components:
  schemas:
    Payee: {discriminator: {propertyName: kind}, required: [kind], properties: {kind: {type: string}}}
    Bank: {allOf: [{$ref: "#/components/schemas/Payee"}, {required: [account], properties: {account: {type: string}}}]}
    Card: {allOf: [{$ref: "#/components/schemas/Payee"}, {properties: {last4: {type: string}}}]}
