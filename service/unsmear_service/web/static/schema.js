// What the service's OpenAPI document says of methods, options, upload fields and filters.

import { PLURALS, call } from "./api.js";

let spec;
let loading;

export async function loadSchema() {
  loading ??= call("openapi.json");
  spec = await loading.catch((error) => {
    loading = null;
    throw error;
  });
}

const resolved = (node) => (node.$ref ? spec.components.schemas[node.$ref.split("/").pop()] : node);

/** The plain types that a union allows. */
export function alternatives(node) {
  const members = resolved(node).anyOf ?? resolved(node).oneOf;
  return members ? members.flatMap(alternatives) : [resolved(node)];
}

const body = (path, mediaType) => spec.paths[path].post.requestBody.content[mediaType].schema;

/** Those of `jobs`, or of `batches`. */
export function methods(resource = "jobs") {
  const requests = alternatives(body(`/v1/${resource}`, "application/json"));
  return requests.map(({ description, properties }) => ({
    name: properties.method.const,
    description,
    takes: (input) => input in properties,
    options: resolved(properties.options).properties,
  }));
}

export function uploadFields(kind) {
  const form = resolved(body(`/v1/${PLURALS[kind]}`, "multipart/form-data"));
  const { file, ...fields } = form.properties;
  return fields;
}

export const measurementFields = () =>
  resolved(body("/v1/measurements", "application/json")).properties;

/** The values that a query parameter may take. */
export function choices(path, name) {
  const { schema } = spec.paths[path].get.parameters.find((item) => item.name === name);
  return alternatives(schema.items ?? schema).flatMap((type) => type.enum ?? []);
}
