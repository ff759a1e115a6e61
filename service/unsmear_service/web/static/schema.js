// What the service's OpenAPI document says of methods, options, upload fields and filters.

import { PLURALS, call } from "./api.js";

let spec;

export async function loadSchema() {
  spec ??= await call("openapi.json");
}

const resolved = (node) => (node.$ref ? spec.components.schemas[node.$ref.split("/").pop()] : node);

/** The plain types that a union allows. */
export function alternatives(node) {
  const members = resolved(node).anyOf ?? resolved(node).oneOf;
  return members ? members.flatMap(alternatives) : [resolved(node)];
}

const body = (path, mediaType) => spec.paths[path].post.requestBody.content[mediaType].schema;

export function methods() {
  return alternatives(body("/v1/jobs", "application/json")).map(({ description, properties }) => ({
    name: properties.method.const,
    description,
    unfolds: "measurement" in properties,
    options: resolved(properties.options).properties,
  }));
}

export function uploadFields(kind) {
  const { file, ...fields } = body(`/v1/${PLURALS[kind]}`, "multipart/form-data").properties;
  return fields;
}

/** The values that a query parameter may take. */
export function choices(path, name) {
  const { schema } = spec.paths[path].get.parameters.find((item) => item.name === name);
  return alternatives(schema.items ?? schema).flatMap((type) => type.enum ?? []);
}
