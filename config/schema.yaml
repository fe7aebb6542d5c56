$schema: https://json-schema.org/draft/2020-12/schema
type: object
additionalProperties: false
properties:
  schedule: &identifier {type: string, pattern: '^\w[\w.+-]*$'}
  seeds: &seeds {type: array, minItems: 1, uniqueItems: true, items: {type: integer, minimum: 0}}
  results: &string {type: string, minLength: 1}
  downloads: *string
  mirror: &optional_string {type: [string, "null"]}
  threads: &positive_integer {type: integer, minimum: 1}
  precision: {enum: [auto, bf16, fp32]}
  jobs_per_gpu: *positive_integer
  checkpoint_seconds: {type: number, minimum: 0}
  datasets:
    type: object
    propertyNames: &label {type: string, pattern: '^[^.\s].*$'}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [n_clusters]
      if: {required: [recipe]}
      else: &files_or_sheet {if: {required: [sample_sheet]}, then: {not: {required: [files]}}, else: {required: [files]}}
      properties:
        n_clusters: {type: [integer, "null"], minimum: 2}
        files: &string_list {type: array, minItems: 1, items: *string}
        labels: *optional_string
        orientation: &per_view_option {type: [string, array], items: {type: [string, "null"]}}
        annotations: &string_or_list {type: [string, array], items: *string}
        id: *string_or_list
        drop: *string_or_list
        kind: *per_view_option
        batch: &batch {type: [string, array, "null"], items: *string}
        sample_sheet: *string
        combine: &combine {enum: [samples, views]}
        where: *string_or_list
        categorical: *string_or_list
        suite: &boolean {type: boolean}
        recipe: {enum: [same_class, distinct_images, mnist_usps, published_pairs, noisy_rotating, digits]}
        sources: *string_list
        options: {type: object}
        seed: {type: integer, minimum: 0}
  pretrainings: {type: object, propertyNames: *identifier, additionalProperties: {type: object}}
  methods:
    type: object
    propertyNames: *label
    additionalProperties:
      type: object
      additionalProperties: false
      required: [class]
      properties:
        class: *string
        settings: {type: object}
        grid: {type: [object, "null"], additionalProperties: {type: array, minItems: 1, uniqueItems: true}}
        pretraining: *optional_string
        python: *optional_string
        seeds: *seeds
        suite: *boolean
        best_view: *boolean
  tables:
    type: object
    propertyNames: {type: string, pattern: '^\w[\w-]*$'}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [title, datasets, rows]
      properties:
        title: *string
        note: *string
        detailed: {type: boolean}
        datasets: &optional_list {type: [array, "null"], minItems: 1, items: *string}
        without: {type: array, items: *string}
        rows:
          type: object
          additionalProperties:
            type: [object, "null"]
            additionalProperties: false
            required: [method]
            properties: {method: *string, view: *positive_integer, datasets: *optional_list}
  studies:
    type: object
    propertyNames: *label
    additionalProperties:
      type: object
      additionalProperties: false
      if: {required: [dataset]}
      else: *files_or_sheet
      properties:
        dataset: *string
        files: *string_list
        labels: *optional_string
        orientation: *per_view_option
        annotations: *string_or_list
        id: *string_or_list
        drop: *string_or_list
        kind: *per_view_option
        batch: *batch
        sample_sheet: *string
        combine: *combine
        where: *string_or_list
        categorical: *string_or_list
        view_weights: {type: [array, object, "null"], items: &weight {type: number, minimum: 0}, additionalProperties: *weight}
        k: {type: [integer, array, "null"], minimum: 2, minItems: 1, items: {type: integer, minimum: 2}}
        method: *string
        seed: {type: integer, minimum: 0}
        survival: {type: [string, array, "null"], minItems: 2, maxItems: 2, items: *string}
        map: {enum: [tsne, umap]}
        refits: {type: [integer, "null"], minimum: 0}
        write_back: *boolean
  suite:
    type: object
    additionalProperties: false
    properties:
      datasets: *optional_list
      protocols: {anyOf: [{const: all}, {type: array, minItems: 1, uniqueItems: true, items: *string}]}
      seeds: {type: object, additionalProperties: *seeds}
      ablation: &method_list {type: array, uniqueItems: true, items: *string}
      keep: *method_list
      sets_per_job: *positive_integer
  collections:
    type: object
    propertyNames: *identifier
    additionalProperties:
      type: object
      additionalProperties: false
      required: [sheet]
      properties: {sheet: *string, groups: *optional_list, methods: *method_list, peers: *method_list, seeds: *seeds}
  hub_experiment:
    type: object
    additionalProperties: false
    properties:
      datasets: *optional_list
      seeds: *seeds
      settings: {type: object, additionalProperties: false, properties: {restarts: *positive_integer, candidates: *positive_integer}}
  figures:
    type: object
    propertyNames: *identifier
    additionalProperties:
      type: object
      additionalProperties: false
      required: [draw, caption]
      dependentRequired: {datasets: [methods]}
      properties:
        draw: {enum: [reconstructions, maps, curves, compute, hub_starts, ranks, missing]}
        caption: *string
        datasets: *string_list
        methods: {type: object, additionalProperties: *string}
        tables: *string_list
  sources:
    type: object
    additionalProperties:
      type: object
      additionalProperties: false
      required: [addresses, files]
      properties: {addresses: {type: array, items: *string}, files: {type: object, additionalProperties: *string}}
