# Operations whose requests are awkward to spell.
openapi: 3.0.3
info: {title: The Shop API, version: 1.10}
servers:
  - url: "https://{region}.example.com/{base}"
    variables: {region: {default: eu}, base: {default: v3}}
security: [{login: []}]
paths:
  /things/{id}:
    parameters:
      - {name: id, in: path, required: true, schema: {type: integer, maximum: 18446744073709551615}}
      - {name: dry-run, in: query, schema: {type: string}}
    patch:
      operationId: names
      parameters:
        - {name: id, in: query, schema: {type: string}}
        - {name: dry-run, in: query, schema: {type: boolean}}
        - {name: in, in: query, schema: {type: string}}
        - {name: X-Reason, in: header, schema: {type: string}}
        - {name: Host, in: header, required: true, schema: {type: string}}
        - {name: Authorization, in: header, required: true, schema: {type: string}}
        - {name: session, in: cookie, schema: {type: string}}
      requestBody:
        content:
          application/merge-patch+json:
            schema:
              allOf:
                - $ref: "#/components/schemas/Thing"
                - required: [created]
                  properties:
                    "@type": {type: string}
                    "${{ env.SECRET }}": {type: string}
  /search/{ids}:
    get:
      operationId: styles
      parameters:
        - {name: ids, in: path, schema: {type: array, items: {type: integer}}}
        - {name: tag, in: query, schema: {type: array, items: {type: string}}}
        - {name: sizes, in: query, explode: false, schema: {type: array, items: {type: number}}}
        - {name: kinds, in: query, style: pipeDelimited, schema: {type: array, items: {type: string}}}
        - {name: when, in: query, style: deepObject, explode: true, schema: {anyOf: [{properties: {gt: {type: integer}, "a-b}}": {type: string}}}, {type: integer}]}}
        - {name: paging, in: query, schema: {properties: {page: {type: integer}}}}
  /pets:
    post:
      operationId: choice
      requestBody:
        required: true
        content: {application/json: {schema: {$ref: "#/components/schemas/Pet"}}}
  /trees:
    post:
      operationId: tree
      requestBody:
        content: {application/json: {schema: {$ref: "#/components/schemas/Tree"}}}
  /charges:
    post:
      operationId: form
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema:
              properties:
                amount: {type: integer}
                items: {type: array, items: {properties: {price: {type: string}}}}
                repeated: {type: array, items: {type: string}}
            encoding: {items: {style: deepObject, explode: true}}
components:
  securitySchemes:
    login: {type: http, scheme: Basic}
  schemas:
    Thing:
      type: object
      additionalProperties: false
      properties:
        id: {type: integer, enum: [9007199254740993]}
        created: {type: string, readOnly: true}
        colour: {type: string, enum: [red, 1.10], nullable: true, default: red}
        price: {type: number, minimum: "0", exclusiveMinimum: true, maximum: 1.7976931348623157e+308}
        code: {type: string, pattern: "^(?!x)", format: sku}
    Pet:
      oneOf: [{$ref: "#/components/schemas/Cat"}, {$ref: "#/components/schemas/Dog"}]
      properties: {name: {type: string}}
    Cat: {allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {lives: {type: integer}}}]}
    Dog: {allOf: [{$ref: "#/components/schemas/Pet"}, {properties: {tricks: {type: integer}}}]}
    Tree:
      required: [name]
      properties:
        name: {type: string}
        branches: {type: array, items: {$ref: "#/components/schemas/Tree"}}
