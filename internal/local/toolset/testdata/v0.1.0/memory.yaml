# The tools of the MCP server memory, each pinned as it was when it was imported. This file is yours to edit.
# A tool that is new or has changed is withheld until "doorsill import mcp --name memory" has shown it and you accept.
version: 1

connectors:
  memory:
    mcp:
      command: [mcp-server-memory]
      timeout: 60s

# To let a tool run without asking, move its name to the rule that allows. To forbid it, remove its name.
policy:
  - name: memory-approve
    then: approve
    approvers:
      self: true
    actions:
      - memory.add_observations
      - memory.create_entities
      - memory.create_relations
      - memory.delete_entities
      - memory.delete_observations
      - memory.delete_relations
  - name: memory-allow
    then: allow
    actions:
      - memory.open_nodes
      - memory.read_graph
      - memory.search_nodes
      - memory.resources.list
      - memory.resources.templates
      - memory.resources.read

actions:
  memory.add_observations:
    description: Add new observations to existing entities in the knowledge graph
    effect: reversible
    mcp:
      name: add_observations
      title: Add Observations
      annotations:
        destructiveHint: false
        openWorldHint: false
    input:
      type: object
      required: [observations]
      properties:
        observations:
          type: array
          items:
            type: object
            required: [entityName, contents]
            properties:
              contents:
                type: array
                description: An array of observation contents to add
                items:
                  type: string
              entityName:
                type: string
                description: The name of the entity to add the observations to
    resource: memory:memory
    summary: Add observations to ${{ args.observations.map(o, o.entityName).join(", ") }}
    state:
      graph:
        connector: memory
        tool: open_nodes
        pin: sha256:7e4b0512fc70c86dacfab660eaafc0ffcd19cdaacf8012ab480bfb88951bec7a
        arguments:
          names: "${{ args.observations.map(o, o.entityName) }}"
        keep:
          new: 'args.observations.map(o, cel.bind(held, result.body.entities.filter(e, e.name == o.entityName)[?0].?observations.orValue([]), {"entity": dyn(o.entityName), "observations": dyn(o.contents.filter(c, !(c in held)))})).filter(o, size(o.observations) > 0)'
    review:
      diff: '${{ diff("", state.graph.new.map(o, o.observations.map(c, o.entity + ": " + c + "\n").join()).join()) }}'
    execute:
      connector: memory
      tool: add_observations
      pin: sha256:d8eccb3de5f8c85ce4a341d2b59376612cc5a29b380c68e4461cf68ff6c1df88
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"(?s)^(Entity with name .* not found$|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP): [^,]*, (open|read|write|rename)\b)")'
    readback:
      connector: memory
      tool: open_nodes
      pin: sha256:7e4b0512fc70c86dacfab660eaafc0ffcd19cdaacf8012ab480bfb88951bec7a
      arguments:
        names: "${{ args.observations.map(o, o.entityName) }}"
      absent: size(state.graph.new) > 0 && state.graph.new.all(o, !sets.intersects(o.observations, result.body.entities.filter(e, e.name == o.entity)[?0].?observations.orValue([])))
      applied: args.observations.all(o, sets.contains(result.body.entities.filter(e, e.name == o.entityName)[?0].?observations.orValue([]), o.contents))
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  memory.create_entities:
    description: Create multiple new entities in the knowledge graph
    effect: reversible
    mcp:
      name: create_entities
      title: Create Entities
      annotations:
        destructiveHint: false
        openWorldHint: false
    input:
      type: object
      required: [entities]
      properties:
        entities:
          type: array
          items:
            type: object
            required: [name, entityType, observations]
            properties:
              entityType:
                type: string
                description: The type of the entity
              name:
                type: string
                description: The name of the entity
              observations:
                type: array
                description: An array of observation contents associated with the entity
                items:
                  type: string
    resource: memory:memory
    summary: "Create entities: ${{ size(state.graph.new) }} new of ${{ size(args.entities) }}"
    state:
      graph:
        connector: memory
        tool: open_nodes
        pin: sha256:7e4b0512fc70c86dacfab660eaafc0ffcd19cdaacf8012ab480bfb88951bec7a
        arguments:
          names: "${{ args.entities.map(e, e.name) }}"
        keep:
          new: cel.bind(taken, result.body.entities.map(e, e.name), args.entities.filter(e, !(e.name in taken)))
    review:
      diff: ${{ diff("", state.graph.new.map(e, e.name + " (" + e.entityType + ")\n" + e.observations.map(o, "  " + o + "\n").join()).join()) }}
    execute:
      connector: memory
      tool: create_entities
      pin: sha256:f305ceffffbff03722562539ea3213d00d624981da02916d10f79f3c64825897
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"(?s)^(Entity with name .* not found$|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP): [^,]*, (open|read|write|rename)\b)")'
    readback:
      connector: memory
      tool: open_nodes
      pin: sha256:7e4b0512fc70c86dacfab660eaafc0ffcd19cdaacf8012ab480bfb88951bec7a
      arguments:
        names: "${{ args.entities.map(e, e.name) }}"
      absent: size(state.graph.new) > 0 && !sets.intersects(state.graph.new.map(e, e.name), result.body.entities.map(e, e.name))
      applied: cel.bind(names, state.graph.new.map(e, e.name), result.body.entities.filter(e, e.name in names).map(e, [dyn(e.name), e.entityType, e.observations]) == state.graph.new.map(e, [dyn(e.name), e.entityType, e.observations]))
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  memory.create_relations:
    description: Create multiple new relations between entities in the knowledge graph. Relations should be in active voice
    effect: reversible
    mcp:
      name: create_relations
      title: Create Relations
      annotations:
        destructiveHint: false
        openWorldHint: false
    input:
      type: object
      required: [relations]
      properties:
        relations:
          type: array
          items:
            type: object
            required: [from, to, relationType]
            properties:
              from:
                type: string
                description: The name of the entity where the relation starts
              relationType:
                type: string
                description: The type of the relation
              to:
                type: string
                description: The name of the entity where the relation ends
    resource: memory:memory
    summary: "Create relations: ${{ size(state.graph.new) }} new of ${{ size(args.relations) }}"
    state:
      graph:
        connector: memory
        tool: read_graph
        pin: sha256:3cae7e342582ccaff5851844a480add511f3837c9f1d83ff08c1339043124926
        keep:
          new: cel.bind(held, cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]), args.relations.map(r, [r.from, r.relationType, r.to]).filter(r, !(r in held)))
    review:
      diff: ${{ diff("", state.graph.new.map(r, r.join(" ") + "\n").join()) }}
    execute:
      connector: memory
      tool: create_relations
      pin: sha256:b346afb11702cd8904e2d1c5f9bf704702fd723c26439c1e42e3ad996accd1ca
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"(?s)^(Entity with name .* not found$|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP): [^,]*, (open|read|write|rename)\b)")'
    readback:
      connector: memory
      tool: read_graph
      pin: sha256:3cae7e342582ccaff5851844a480add511f3837c9f1d83ff08c1339043124926
      absent: size(state.graph.new) > 0 && !sets.intersects(state.graph.new, cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]))
      applied: sets.contains(cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]), args.relations.map(r, [r.from, r.relationType, r.to]))
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  memory.delete_entities:
    description: Delete multiple entities and their associated relations from the knowledge graph
    effect: irreversible
    mcp:
      name: delete_entities
      title: Delete Entities
      annotations:
        idempotentHint: true
        openWorldHint: false
    input:
      type: object
      required: [entityNames]
      properties:
        entityNames:
          type: array
          description: An array of entity names to delete
          items:
            type: string
    resource: ['memory:memory', '${{ args.entityNames.filter(n, size(args.entityNames) < 100 && size(n) < 200).map(n, "memory:memory/" + n) }}']
    summary: Delete ${{ args.entityNames.join(", ") }} from memory, with every relation
    state:
      nodes:
        connector: memory
        tool: read_graph
        pin: sha256:3cae7e342582ccaff5851844a480add511f3837c9f1d83ff08c1339043124926
        keep:
          entities: result.body.entities.filter(e, e.name in args.entityNames)
          relations: cel.bind(names, result.body.entities.map(e, e.name).filter(n, n in args.entityNames), result.body.relations.filter(r, r.from in names || r.to in names))
          all_relations: result.body.relations.filter(r, r.from in args.entityNames || r.to in args.entityNames)
    review:
      diff: ${{ diff((state.nodes.entities.map(e, e.name + " (" + e.entityType + ")\n" + e.observations.map(o, "  " + o + "\n").join()) + state.nodes.all_relations.map(r, r.from + " " + r.relationType + " " + r.to + "\n")).join(), "") }}
    execute:
      connector: memory
      tool: delete_entities
      pin: sha256:fedb6177eb035b3bf98e6b44bc97a9ca971952dc3dedf5577c09d5d32ca10935
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"(?s)^(Entity with name .* not found$|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP): [^,]*, (open|read|write|rename)\b)")'
    readback:
      connector: memory
      tool: read_graph
      pin: sha256:3cae7e342582ccaff5851844a480add511f3837c9f1d83ff08c1339043124926
      absent: size(state.nodes.entities) + size(state.nodes.all_relations) > 0 && result.body.entities.filter(e, e.name in args.entityNames) == state.nodes.entities && result.body.relations.filter(r, r.from in args.entityNames || r.to in args.entityNames) == state.nodes.all_relations
      applied: '!result.body.entities.exists(e, e.name in args.entityNames) && !result.body.relations.exists(r, r.from in args.entityNames || r.to in args.entityNames)'
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  memory.delete_observations:
    description: Delete specific observations from entities in the knowledge graph
    effect: reversible
    mcp:
      name: delete_observations
      title: Delete Observations
      annotations:
        idempotentHint: true
        openWorldHint: false
    input:
      type: object
      required: [deletions]
      properties:
        deletions:
          type: array
          items:
            type: object
            required: [entityName, observations]
            properties:
              entityName:
                type: string
                description: The name of the entity containing the observations
              observations:
                type: array
                description: An array of observations to delete
                items:
                  type: string
    resource: memory:memory
    summary: Delete observations from ${{ args.deletions.map(d, d.entityName).join(", ") }}
    state:
      graph:
        connector: memory
        tool: open_nodes
        pin: sha256:7e4b0512fc70c86dacfab660eaafc0ffcd19cdaacf8012ab480bfb88951bec7a
        arguments:
          names: "${{ args.deletions.map(d, d.entityName) }}"
        keep:
          old: 'args.deletions.map(d, cel.bind(held, result.body.entities.filter(e, e.name == d.entityName)[?0].?observations.orValue([]), {"entity": dyn(d.entityName), "observations": dyn(d.observations.filter(c, c in held))})).filter(d, size(d.observations) > 0)'
    review:
      diff: '${{ diff(state.graph.old.map(d, d.observations.map(c, d.entity + ": " + c + "\n").join()).join(), "") }}'
    execute:
      connector: memory
      tool: delete_observations
      pin: sha256:260df0f4130809e86d599311ee127f1dc4a8bcc51ad8aeb13b15ca279d83884d
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"(?s)^(Entity with name .* not found$|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP): [^,]*, (open|read|write|rename)\b)")'
    readback:
      connector: memory
      tool: open_nodes
      pin: sha256:7e4b0512fc70c86dacfab660eaafc0ffcd19cdaacf8012ab480bfb88951bec7a
      arguments:
        names: "${{ args.deletions.map(d, d.entityName) }}"
      absent: size(state.graph.old) > 0 && state.graph.old.all(d, sets.contains(result.body.entities.filter(e, e.name == d.entity)[?0].?observations.orValue([]), d.observations))
      applied: args.deletions.all(d, !sets.intersects(d.observations, result.body.entities.filter(e, e.name == d.entityName)[?0].?observations.orValue([])))
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  memory.delete_relations:
    description: Delete multiple relations from the knowledge graph
    effect: reversible
    mcp:
      name: delete_relations
      title: Delete Relations
      annotations:
        idempotentHint: true
        openWorldHint: false
    input:
      type: object
      required: [relations]
      properties:
        relations:
          type: array
          description: An array of relations to delete
          items:
            type: object
            required: [from, to, relationType]
            properties:
              from:
                type: string
                description: The name of the entity where the relation starts
              relationType:
                type: string
                description: The type of the relation
              to:
                type: string
                description: The name of the entity where the relation ends
    resource: memory:memory
    summary: "Delete relations: ${{ size(state.graph.old) }} found of ${{ size(args.relations) }}"
    state:
      graph:
        connector: memory
        tool: read_graph
        pin: sha256:3cae7e342582ccaff5851844a480add511f3837c9f1d83ff08c1339043124926
        keep:
          old: cel.bind(held, cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]), args.relations.map(r, [r.from, r.relationType, r.to]).filter(r, r in held))
    review:
      diff: ${{ diff(state.graph.old.map(r, r.join(" ") + "\n").join(), "") }}
    execute:
      connector: memory
      tool: delete_relations
      pin: sha256:dd18b5ba12856d563a58c655de82d64c5223bf519cfaca5e7dc12a14aea1a6bd
      arguments: ${{ args }}
      refused: '!result.ok && result.text.matches(r"(?s)^(Entity with name .* not found$|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP): [^,]*, (open|read|write|rename)\b)")'
    readback:
      connector: memory
      tool: read_graph
      pin: sha256:3cae7e342582ccaff5851844a480add511f3837c9f1d83ff08c1339043124926
      absent: size(state.graph.old) > 0 && sets.contains(cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]), state.graph.old)
      applied: '!sets.intersects(args.relations.map(r, [r.from, r.relationType, r.to]), cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]))'
    recovery:
      attempts: 1
      settles_within: 2s
    repeat_after: 0s

  memory.open_nodes:
    description: Open specific nodes in the knowledge graph by their names
    effect: read
    mcp:
      name: open_nodes
      title: Open Nodes
      annotations:
        destructiveHint: false
        idempotentHint: true
        openWorldHint: false
      output:
        type: object
        required: [entities, relations]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          entities:
            type: array
            items:
              type: object
              required: [name, entityType, observations]
              additionalProperties: false
              properties:
                entityType:
                  type: string
                  description: The type of the entity
                name:
                  type: string
                  description: The name of the entity
                observations:
                  type: array
                  description: An array of observation contents associated with the entity
                  items:
                    type: string
          relations:
            type: array
            items:
              type: object
              required: [from, to, relationType]
              additionalProperties: false
              properties:
                from:
                  type: string
                  description: The name of the entity where the relation starts
                relationType:
                  type: string
                  description: The type of the relation
                to:
                  type: string
                  description: The name of the entity where the relation ends
    input:
      type: object
      required: [names]
      properties:
        names:
          type: array
          description: An array of entity names to retrieve
          items:
            type: string
    resource: ['memory:memory', '${{ args.names.filter(n, size(args.names) < 100 && size(n) < 200).map(n, "memory:memory/" + n) }}']
    state:
      nodes:
        connector: memory
        tool: open_nodes
        pin: sha256:7e4b0512fc70c86dacfab660eaafc0ffcd19cdaacf8012ab480bfb88951bec7a
        arguments: ${{ args }}
        keep: [entities, relations]
        on_unavailable: {}
    execute:
      connector: memory
      tool: open_nodes
      pin: sha256:7e4b0512fc70c86dacfab660eaafc0ffcd19cdaacf8012ab480bfb88951bec7a
      arguments: ${{ args }}

  memory.read_graph:
    description: Read the entire knowledge graph
    effect: read
    mcp:
      name: read_graph
      title: Read Graph
      annotations:
        destructiveHint: false
        idempotentHint: true
        openWorldHint: false
      output:
        type: object
        required: [entities, relations]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          entities:
            type: array
            items:
              type: object
              required: [name, entityType, observations]
              additionalProperties: false
              properties:
                entityType:
                  type: string
                  description: The type of the entity
                name:
                  type: string
                  description: The name of the entity
                observations:
                  type: array
                  description: An array of observation contents associated with the entity
                  items:
                    type: string
          relations:
            type: array
            items:
              type: object
              required: [from, to, relationType]
              additionalProperties: false
              properties:
                from:
                  type: string
                  description: The name of the entity where the relation starts
                relationType:
                  type: string
                  description: The type of the relation
                to:
                  type: string
                  description: The name of the entity where the relation ends
    input:
      type: object
      properties: {}
    resource: memory:memory
    execute:
      connector: memory
      tool: read_graph
      pin: sha256:3cae7e342582ccaff5851844a480add511f3837c9f1d83ff08c1339043124926
      arguments: ${{ args }}

  memory.search_nodes:
    description: Search for nodes in the knowledge graph based on a query
    effect: read
    mcp:
      name: search_nodes
      title: Search Nodes
      annotations:
        destructiveHint: false
        idempotentHint: true
        openWorldHint: false
      output:
        type: object
        required: [entities, relations]
        $schema: http://json-schema.org/draft-07/schema#
        additionalProperties: false
        properties:
          entities:
            type: array
            items:
              type: object
              required: [name, entityType, observations]
              additionalProperties: false
              properties:
                entityType:
                  type: string
                  description: The type of the entity
                name:
                  type: string
                  description: The name of the entity
                observations:
                  type: array
                  description: An array of observation contents associated with the entity
                  items:
                    type: string
          relations:
            type: array
            items:
              type: object
              required: [from, to, relationType]
              additionalProperties: false
              properties:
                from:
                  type: string
                  description: The name of the entity where the relation starts
                relationType:
                  type: string
                  description: The type of the relation
                to:
                  type: string
                  description: The name of the entity where the relation ends
    input:
      type: object
      required: [query]
      properties:
        query:
          type: string
          description: The search query to match against entity names, types, and observation content
    resource: memory:memory
    execute:
      connector: memory
      tool: search_nodes
      pin: sha256:5eb64c99255d7ec352dfd61654955064c44c81a4ded98efd9dccc94f5a37acd9
      arguments: ${{ args }}

  memory.resources.list:
    effect: read
    mcp:
      method: resources/list
    input:
      type: object
    execute:
      connector: memory
      method: resources/list

  memory.resources.templates:
    effect: read
    mcp:
      method: resources/templates/list
    input:
      type: object
    execute:
      connector: memory
      method: resources/templates/list

  memory.resources.read:
    effect: read
    mcp:
      method: resources/read
    input:
      type: object
      required: [uri]
      properties:
        uri:
          type: string
    resource: ${{ args.uri }}
    execute:
      connector: memory
      method: resources/read
      arguments: ${{ args }}
