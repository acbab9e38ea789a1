// The TypeScript SDK's SkillsClient under the official conformance suite's client contract.
// usage: skillproof host --command 'node conformance_client.mjs'
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { SkillsClient } from '@modelcontextprotocol/client/ext/skills';

const client = new Client({ name: 'conformance-client', version: '1' });
await client.connect(new StreamableHTTPClientTransport(new URL(process.argv[2])));
const skills = new SkillsClient(client);
try {
  const listing = await skills.list();
  if (process.env.MCP_CONFORMANCE_SCENARIO !== 'sep-2640-client-no-prefetch') {
    for (const skill of listing.skills) {
      await skills.read(skill);
      await skills.read(skill, 'references/FORMS.md');
    }
  }
} finally {
  await client.close();
}
