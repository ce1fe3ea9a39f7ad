// Plans with Google's real provider, which unlike a mock knows what changes in place and what is replaced.
// Nothing is refreshed or applied, and the few things that a plan reads come from a server on loopback.
import { hash } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { execute, ROOT } from '../support/system.ts';

const NUMBER = '123456789012';
const SECRET = `projects/${NUMBER}/secrets/steward-policy`;
const UPLOAD_MD5 = hash('md5', readFileSync(join(ROOT, 'infra/module/tests/upload.txt')), 'base64');

/** The variables of the release, each with a value. */
const VARIABLES = {
  project: 'acme-steward',
  region: 'europe-west1',
  name: 'steward',
  policy_file: 'tests/policy.yaml',
  source_zip: 'tests/upload.txt',
  watched_projects: { 'acme-dev': 'write', 'acme-prod': 'read' },
  invokers: ['group:platform@example.com'],
  command_publishers: ['serviceAccount:ci@acme-dev.iam.gserviceaccount.com'],
  accept_gcloud_tokens: true,
  chat_secrets: ['team-chat'],
  alert_emails: ['platform@example.com'],
  alert_channels: ['projects/acme-steward/notificationChannels/1'],
  backup_days: 30,
  vpc: { network: 'main', subnetwork: 'steward', all_traffic: true },
  prometheus_queries: true,
  max_workers: 12,
};

function repliesOf({ policy, annotations = {} }) {
  const exists = policy !== undefined;
  const version = { name: `${SECRET}/versions/7`, createTime: '2026-01-01T00:00:00Z', state: 'ENABLED' };
  return {
    '/projects/acme-steward': { projectId: 'acme-steward', projectNumber: NUMBER, lifecycleState: 'ACTIVE' },
    '/billingInfo': {},
    '/subnetworks/steward': {
      name: 'steward',
      ipCidrRange: '10.0.0.0/26',
      network: 'projects/acme-steward/global/networks/main',
    },
    '/services': {
      services: exists ? [{ name: `projects/${NUMBER}/services/secretmanager.googleapis.com` }] : [],
    },
    '/secrets': exists ? { secrets: [{ name: SECRET, annotations }] } : undefined,
    '/versions/latest': version,
    ':access': { ...version, payload: { data: Buffer.from(policy ?? '').toString('base64') } },
  };
}

async function serve(replies) {
  const server = createServer((request, response) => {
    const [path] = request.url.split('?');
    const [, reply] = Object.entries(replies).find(([end]) => path.endsWith(end)) ?? [];
    response.writeHead(reply ? 200 : 404, { 'content-type': 'application/json' });
    response.end(JSON.stringify(reply ?? {}));
  });
  // It is the proxy too, so that a call to any other address ends here.
  server.on('connect', (_, socket) => socket.end('HTTP/1.1 403 Forbidden\r\n\r\n'));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}

function environmentFor(host) {
  const services = ['RESOURCE_MANAGER', 'CLOUD_BILLING', 'SECRET_MANAGER', 'SERVICE_USAGE', 'COMPUTE'];
  return {
    ...Object.fromEntries(services.map((name) => [`GOOGLE_${name}_CUSTOM_ENDPOINT`, `http://${host}/v1/`])),
    GOOGLE_OAUTH_ACCESS_TOKEN: 'none',
    GCE_METADATA_HOST: host,
    HTTPS_PROXY: `http://${host}`,
    NO_PROXY: '127.0.0.1',
    TF_CLI_CONFIG_FILE: '/dev/null',
  };
}

/** A dynamic attribute of `terraform_data` is stored with its type. */
function withType(value) {
  if (value === undefined || value === null) return null;
  return { value, type: Array.isArray(value) ? ['tuple', value.map(() => 'string')] : 'string' };
}

function stateFile(resources) {
  const instanceOf = ({ type, index, schema_version, values }) => {
    const dynamic = ['input', 'output', 'triggers_replace'].map((key) => [key, withType(values[key])]);
    const attributes = type === 'terraform_data' ? { ...values, ...Object.fromEntries(dynamic) } : values;
    return { index_key: index, schema_version, attributes };
  };
  const blocks = [...Map.groupBy(resources, ({ type, name }) => `${type}.${name}`).values()].map((group) => {
    const { type, name } = group[0];
    const source =
      type === 'terraform_data' ? 'terraform.io/builtin/terraform' : 'registry.terraform.io/hashicorp/google';
    return {
      mode: 'managed',
      type,
      name,
      provider: `provider["${source}"]`,
      instances: group.map(instanceOf),
    };
  });
  return JSON.stringify({ version: 4, serial: 1, lineage: 'test', resources: blocks });
}

/** Plans the module in `cwd` over `resources`. `secret` is the policy's secret as Google has it. Without it, that API is off. */
export async function planOver(cwd, resources, { variables = {}, secret = {}, targets = [] } = {}) {
  writeFileSync(join(cwd, 'terraform.tfstate'), stateFile(resources));
  writeFileSync(join(cwd, 'given.tfvars.json'), JSON.stringify({ ...VARIABLES, ...variables }));
  // By default the provider waits three seconds for more calls to send with its first.
  writeFileSync(join(cwd, 'provider.tf'), 'provider "google" {\n  batching { enable_batching = false }\n}\n');
  const server = await serve(repliesOf(secret));
  try {
    const options = { cwd, env: environmentFor(`127.0.0.1:${server.address().port}`) };
    const flags = [
      '-no-color',
      '-input=false',
      '-refresh=false',
      '-var-file=given.tfvars.json',
      '-out=tfplan',
    ];
    const planned = await execute(
      'tofu',
      ['plan', ...flags, ...targets.map((to) => `-target=${to}`)],
      options,
    );
    if (planned.code !== 0) return { error: planned.stderr };
    return JSON.parse((await execute('tofu', ['show', '-json', 'tfplan'], options)).stdout);
  } finally {
    server.close();
  }
}

/** What Google would add to a resource, as far as a plan reads it. */
function computedFor({ type, name, index, values }) {
  const byType = {
    terraform_data: { id: '0a1b2c3d-0000-4000-8000-000000000000', output: values.input },
    google_monitoring_alert_policy: { creation_record: [] },
    google_monitoring_notification_channel: { name: 'projects/acme-steward/notificationChannels/2' },
    google_secret_manager_secret: {
      id: `projects/${values.project}/secrets/${values.secret_id}`,
      create_time: '2026-01-01T00:00:00Z',
      effective_annotations: values.annotations ?? {},
    },
    google_storage_bucket_object: {
      generation: 1,
      detect_md5hash: UPLOAD_MD5,
      md5hash: UPLOAD_MD5,
      crc32c: '',
    },
    google_workload_identity_service_agent: { service_agents: [] },
  };
  return { id: [type, name, index].join('/'), ...byType[type] };
}

/** The resources that applying a plan would leave. */
export function afterApply(plan) {
  return (
    plan.planned_values.root_module.resources
      // One that is to be forgotten is listed with no values.
      .filter(({ mode, values }) => mode === 'managed' && values)
      .map((resource) => {
        const { type, name, index, schema_version, values } = resource;
        return { type, name, index, schema_version, values: { ...values, ...computedFor(resource) } };
      })
  );
}

/** An update that only marks a value as sensitive is left out. */
export function changesIn(plan) {
  return plan.resource_changes.filter(({ mode, change: { actions, before, after } }) => {
    if (mode !== 'managed' || actions[0] === 'no-op') return false;
    return actions[0] !== 'update' || !isDeepStrictEqual(before, after);
  });
}
