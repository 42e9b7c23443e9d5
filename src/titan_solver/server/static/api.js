// Lays out the OpenAPI document, with a command and a reply for each route.
import { action, byId, make } from "./dom.js";
import { plainGrid } from "./grid.js";
import { getJson } from "./http.js";

const JSON_TYPE = "application/json";
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const code = (text) => make("pre", { tabIndex: 0 }, text);
const withCode = (text = "") =>
  text.split("`").map((part, at) => (at % 2 ? make("code", {}, part) : part));
let spec;

const resolved = (schema) =>
  schema.$ref ? spec.components.schemas[schema.$ref.split("/").pop()] : schema;

function typeOf(schema) {
  if (schema.$ref) return `{${Object.keys(resolved(schema).properties ?? {}).join(", ")}}`;
  if (schema.anyOf)
    return schema.anyOf
      .filter((one) => one.type !== "null")
      .map(typeOf)
      .join(" | ");
  if (schema.enum) return schema.enum.map((value) => JSON.stringify(value)).join(" | ");
  return schema.type === "array"
    ? `list of ${typeOf(schema.items ?? {})}`
    : (schema.format ?? schema.type ?? "any");
}

// A value for a body that has no example, as a recipe's has not.
function madeUp(schema) {
  const own = { ...schema.anyOf?.[0], ...resolved(schema) };
  if (own.properties)
    return Object.fromEntries(
      Object.entries(own.properties).map(([name, one]) => [name, madeUp(one)]),
    );
  const usual = { string: own.format === "date" ? "2024-03-01" : "text", boolean: true, array: [] }[
    own.type
  ];
  return (
    own.default ??
    own.enum?.[0] ??
    usual ??
    own.maximum ??
    own.minimum ??
    (own.exclusiveMinimum ?? 0) + 1
  );
}

function command(method, path, { parameters = [], requestBody, security }) {
  const inQuery = parameters.filter(
    (one) => one.in === "query" && (one.required || "example" in one),
  );
  const query = new URLSearchParams(
    inQuery.map((one) => [one.name, one.example ?? "ID"]),
  ).toString();
  const address =
    location.origin +
    path.replaceAll(/\{(\w+)\}/g, (_, name) => name.toUpperCase()) +
    (query && `?${query}`);
  const lines = [`curl ${method === "DELETE" ? "-X DELETE " : ""}${quoted(address)}`];
  if (security) lines.push('-H "Authorization: Bearer $TITAN_SERVER_KEY"');
  for (const [media, { schema, example }] of Object.entries(requestBody?.content ?? {})) {
    if (media === JSON_TYPE)
      lines.push(
        `-H 'Content-Type: ${media}'`,
        `-d ${quoted(JSON.stringify(example ?? madeUp(schema)))}`,
      );
    else lines.push("--data-binary @sales.csv");
  }
  return lines.join(" \\\n  ");
}

function fieldsOf({ parameters = [], requestBody }) {
  const body = resolved(requestBody?.content[JSON_TYPE]?.schema ?? {});
  const inBody = Object.entries(body.properties ?? {}).map(([name, schema]) => {
    return {
      name,
      schema,
      in: "body",
      required: body.required?.includes(name),
      description: schema.description,
    };
  });
  return [...parameters, ...inBody].map((one) => [
    one.name,
    one.in + (one.required ? ", required" : ""),
    typeOf(one.schema),
    one.description ?? "",
  ]);
}

function reply({ responses }) {
  const [status, { content = {} }] = Object.entries(responses)[0];
  const [media, { example }] = Object.entries(content).find(([, one]) => "example" in one) ?? [
    null,
    {},
  ];
  if (media)
    return [
      make("h3", {}, `Reply: ${status}, ${media}`),
      code(typeof example === "string" ? example : JSON.stringify(example, null, 2)),
    ];
  return [
    make(
      "h3",
      {},
      `Reply: ${status}, ${status === "204" ? "no body" : "a result, as from POST /v1/solve"}`,
    ),
  ];
}

function card(method, path, route) {
  const fields = fieldsOf(route);
  const table = fields.length
    ? plainGrid("Fields", ["Field", "In", "Type", "Meaning"], fields)
    : "";
  return make(
    "section",
    { className: "card" },
    make("h2", {}, `${method} ${path}`),
    make("p", {}, ...withCode(route.description)),
    table,
    make("h3", {}, "Example"),
    code(command(method, path, route)),
    ...reply(route),
  );
}

async function showRoutes() {
  spec = await getJson("/openapi.json");
  const isOpen = spec.paths["/v1/solve"].post.security.length > 1;
  byId("key-note").textContent = isOpen
    ? "This server has no key, so the header may be left out."
    : "This server needs the key.";
  byId("enter-key").hidden = isOpen;
  byId("routes").replaceChildren(
    ...Object.entries(spec.paths).flatMap(([path, methods]) => {
      return Object.entries(methods).map(([method, route]) =>
        card(method.toUpperCase(), path, route),
      );
    }),
  );
}

byId("enter-key").addEventListener(
  "click",
  action(byId("problem"), async () => {
    await getJson("/v1/models"); // It asks for the key until that is right.
    await showRoutes();
    byId("enter-key").hidden = true;
  }),
);
action(byId("problem"), showRoutes)();
