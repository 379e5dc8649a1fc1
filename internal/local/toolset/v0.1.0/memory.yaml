# The reference memory server, @modelcontextprotocol/server-memory, as of 2026.8.31.
servers: [memory-server]

shared:
  # Each write loads the whole file and saves it, under no lock, so of two at once one is lost.
  # All of them therefore have the graph as a resource, and take turns.
  - &graph memory:$(name)
  # Each of these comes before the new file replaces the old, or from the system call that would do so.
  - &refused
    refused: >-
      !result.ok && result.text.matches(r"(?s)^(Entity with name .* not found$|MCP error -32602: Input validation|(ENOENT|EACCES|EPERM|EISDIR|ENOTDIR|EROFS|ENOSPC|EDQUOT|EBUSY|ENAMETOOLONG|ELOOP): [^,]*, (open|read|write|rename)\b)")

  # A write is bound to its own part of the graph alone, so that one approval does not void the others that wait.
  - &entities
    tool: open_nodes
    arguments: {names: "${{ args.entities.map(e, e.name) }}"}
  - &additions
    tool: open_nodes
    arguments: {names: "${{ args.observations.map(o, o.entityName) }}"}
  - &deletions
    tool: open_nodes
    arguments: {names: "${{ args.deletions.map(d, d.entityName) }}"}
  # A relation needs no entity at either end, and open_nodes does not show one that has none.
  - &whole
    tool: read_graph

tools:
  read_graph: {resource: *graph}
  search_nodes: {resource: *graph}

  # The names are resources here and in delete_entities, which binds a deletion to what was shown of the same
  # entities. A proposal has room for 100.
  open_nodes:
    resource: [*graph, '${{ args.names.filter(n, size(args.names) < 100 && size(n) < 200).map(n, "memory:$(name)/" + n) }}']
    state:
      nodes:
        tool: open_nodes
        arguments: ${{ args }}
        keep: [entities, relations]
        on_unavailable: {}

  delete_entities:
    resource: [*graph, '${{ args.entityNames.filter(n, size(args.entityNames) < 100 && size(n) < 200).map(n, "memory:$(name)/" + n) }}']
    summary: Delete ${{ args.entityNames.join(", ") }} from memory, with every relation
    state:
      nodes:
        <<: *whole
        keep:
          # The first two are as open_nodes has them.
          entities: result.body.entities.filter(e, e.name in args.entityNames)
          relations: >-
            cel.bind(names, result.body.entities.map(e, e.name).filter(n, n in args.entityNames),
            result.body.relations.filter(r, r.from in names || r.to in names))
          all_relations: result.body.relations.filter(r, r.from in args.entityNames || r.to in args.entityNames)
    review:
      diff: >-
        ${{ diff((state.nodes.entities.map(e, e.name + " (" + e.entityType + ")\n" + e.observations.map(o, "  " + o + "\n").join()) +
        state.nodes.all_relations.map(r, r.from + " " + r.relationType + " " + r.to + "\n")).join(), "") }}
    execute: *refused
    readback:
      <<: *whole
      absent: >-
        size(state.nodes.entities) + size(state.nodes.all_relations) > 0 &&
        result.body.entities.filter(e, e.name in args.entityNames) == state.nodes.entities &&
        result.body.relations.filter(r, r.from in args.entityNames || r.to in args.entityNames) == state.nodes.all_relations
      applied: >-
        !result.body.entities.exists(e, e.name in args.entityNames) &&
        !result.body.relations.exists(r, r.from in args.entityNames || r.to in args.entityNames)

  # The server skips a name that is taken, and leaves that entity as it is.
  create_entities:
    effect: reversible
    resource: *graph
    summary: "Create entities: ${{ size(state.graph.new) }} new of ${{ size(args.entities) }}"
    state:
      graph:
        <<: *entities
        keep:
          new: cel.bind(taken, result.body.entities.map(e, e.name), args.entities.filter(e, !(e.name in taken)))
    review:
      diff: >-
        ${{ diff("", state.graph.new.map(e, e.name + " (" + e.entityType + ")\n" + e.observations.map(o, "  " + o + "\n").join()).join()) }}
    execute: *refused
    readback:
      <<: *entities
      absent: size(state.graph.new) > 0 && !sets.intersects(state.graph.new.map(e, e.name), result.body.entities.map(e, e.name))
      # New entities are appended in order, and open_nodes keeps that order.
      applied: >-
        cel.bind(names, state.graph.new.map(e, e.name),
        result.body.entities.filter(e, e.name in names).map(e, [dyn(e.name), e.entityType, e.observations]) ==
        state.graph.new.map(e, [dyn(e.name), e.entityType, e.observations]))

  create_relations:
    effect: reversible
    resource: *graph
    summary: "Create relations: ${{ size(state.graph.new) }} new of ${{ size(args.relations) }}"
    state:
      graph:
        <<: *whole
        keep:
          new: >-
            cel.bind(held, cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]),
            args.relations.map(r, [r.from, r.relationType, r.to]).filter(r, !(r in held)))
    review:
      diff: ${{ diff("", state.graph.new.map(r, r.join(" ") + "\n").join()) }}
    execute: *refused
    readback:
      <<: *whole
      absent: >-
        size(state.graph.new) > 0 && !sets.intersects(state.graph.new,
        cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]))
      applied: >-
        sets.contains(cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]),
        args.relations.map(r, [r.from, r.relationType, r.to]))

  delete_relations:
    effect: reversible
    resource: *graph
    summary: "Delete relations: ${{ size(state.graph.old) }} found of ${{ size(args.relations) }}"
    state:
      graph:
        <<: *whole
        keep:
          old: >-
            cel.bind(held, cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]),
            args.relations.map(r, [r.from, r.relationType, r.to]).filter(r, r in held))
    review:
      diff: ${{ diff(state.graph.old.map(r, r.join(" ") + "\n").join(), "") }}
    execute: *refused
    readback:
      <<: *whole
      absent: >-
        size(state.graph.old) > 0 && sets.contains(cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]),
        state.graph.old)
      applied: >-
        !sets.intersects(args.relations.map(r, [r.from, r.relationType, r.to]),
        cel.bind(starts, args.relations.map(r, r.from), result.body.relations.filter(r, r.from in starts)).map(r, [r.from, r.relationType, r.to]))

  # Of two entities with one name, the server changes the first.
  add_observations:
    effect: reversible
    resource: *graph
    summary: Add observations to ${{ args.observations.map(o, o.entityName).join(", ") }}
    state:
      graph:
        <<: *additions
        keep:
          new: >-
            args.observations.map(o, cel.bind(held, result.body.entities.filter(e, e.name == o.entityName)[?0].?observations.orValue([]),
            {"entity": dyn(o.entityName), "observations": dyn(o.contents.filter(c, !(c in held)))})).filter(o, size(o.observations) > 0)
    review:
      diff: '${{ diff("", state.graph.new.map(o, o.observations.map(c, o.entity + ": " + c + "\n").join()).join()) }}'
    execute: *refused
    readback:
      <<: *additions
      absent: >-
        size(state.graph.new) > 0 && state.graph.new.all(o,
        !sets.intersects(o.observations, result.body.entities.filter(e, e.name == o.entity)[?0].?observations.orValue([])))
      applied: >-
        args.observations.all(o,
        sets.contains(result.body.entities.filter(e, e.name == o.entityName)[?0].?observations.orValue([]), o.contents))

  delete_observations:
    effect: reversible
    resource: *graph
    summary: Delete observations from ${{ args.deletions.map(d, d.entityName).join(", ") }}
    state:
      graph:
        <<: *deletions
        keep:
          old: >-
            args.deletions.map(d, cel.bind(held, result.body.entities.filter(e, e.name == d.entityName)[?0].?observations.orValue([]),
            {"entity": dyn(d.entityName), "observations": dyn(d.observations.filter(c, c in held))})).filter(d, size(d.observations) > 0)
    review:
      diff: '${{ diff(state.graph.old.map(d, d.observations.map(c, d.entity + ": " + c + "\n").join()).join(), "") }}'
    execute: *refused
    readback:
      <<: *deletions
      absent: >-
        size(state.graph.old) > 0 && state.graph.old.all(d,
        sets.contains(result.body.entities.filter(e, e.name == d.entity)[?0].?observations.orValue([]), d.observations))
      applied: >-
        args.deletions.all(d,
        !sets.intersects(d.observations, result.body.entities.filter(e, e.name == d.entityName)[?0].?observations.orValue([])))
