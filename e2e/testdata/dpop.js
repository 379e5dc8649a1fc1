// Usage: dpop.js AGENT_URL
// Runs oidc-provider and prints its URL. At the first line of stdin it takes a DPoP-bound token from
// that provider to the door, with oauth4webapi, and prints what came of each step.
import { once } from "node:events";
import { createServer } from "node:http";
import { generateKeyPairSync } from "node:crypto";
import * as oauth from "oauth4webapi";
import Provider from "oidc-provider";

const door = process.argv[2];
const algorithms = ["ES256", "Ed25519", "PS256"];
const listener = createServer().listen(0, "127.0.0.1");
await once(listener, "listening");
const issuer = `http://127.0.0.1:${listener.address().port}`;
const client = { client_id: "nightly" };
const secret = crypto.randomUUID();
const provider = new Provider(issuer, {
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  clients: [{ ...client, client_secret: secret, grant_types: ["client_credentials"], redirect_uris: [], response_types: [] }],
  ttl: { ClientCredentials: 600 },
  enabledJWA: { dPoPSigningAlgValues: algorithms },
  features: {
    clientCredentials: { enabled: true },
    devInteractions: { enabled: false },
    resourceIndicators: { getResourceServerInfo: (_, audience) => ({ audience, scope: "", accessTokenFormat: "jwt" }) },
  },
});
listener.on("request", provider.callback());
console.log(issuer);
await once(process.stdin, "data");

const plain = { [oauth.allowInsecureRequests]: true };
const holding = async (algorithm) => ({ ...plain, DPoP: oauth.DPoP(client, await oauth.generateKeyPair(algorithm)) });
const resource = await oauth.processResourceDiscoveryResponse(new URL(door), await oauth.resourceDiscoveryRequest(new URL(door), plain));
const found = new URL(resource.authorization_servers[0]);
const server = await oauth.processDiscoveryResponse(found, await oauth.discoveryRequest(found, plain));
const doorsill = { issuer: door, token_endpoint: `${door}/oauth/token` };

async function signIn(options, resource) {
  const response = await oauth.clientCredentialsGrantRequest(server, client, oauth.ClientSecretBasic(secret), { resource }, options);
  return (await oauth.processClientCredentialsResponse(server, client, response)).access_token;
}

async function exchange(options, subject_token) {
  const parameters = { subject_token, subject_token_type: "urn:ietf:params:oauth:token-type:access_token", resource: door };
  const response = await oauth.genericTokenEndpointRequest(doorsill, client, oauth.None(), "urn:ietf:params:oauth:grant-type:token-exchange", parameters, options);
  return oauth.processGenericTokenEndpointResponse(doorsill, client, response).catch((failure) => failure);
}

// A refusal reads as the scheme whose challenge has the error.
const use = (options, token) =>
  oauth.protectedResourceRequest(token, "GET", new URL(`${door}/v0/intents?limit=1`), undefined, undefined, options).then(
    (response) => response.status,
    (failure) => failure.cause.find((challenge) => challenge.parameters.error === "invalid_token").scheme,
  );

const twice = { [oauth.customFetch]: (url, request) => fetch(url, request).then(() => fetch(url, request)) };
for (const algorithm of algorithms) {
  const [holder, thief] = [await holding(algorithm), await holding(algorithm)];
  const token = await signIn(holder, resource.resource);
  const made = await exchange(holder, token);
  const steps = [algorithm, made.token_type];
  for (const bound of [token, made.access_token]) {
    steps.push(await use(holder, bound), await use(plain, bound), await use(thief, bound), await use({ ...holder, ...twice }, bound));
  }
  steps.push((await exchange(thief, token)).error, await use(holder, await signIn(holder, "https://elsewhere.example.com")));
  console.log(steps.join(" "));
}
process.exit(0);
