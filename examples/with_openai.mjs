// The tool runner and a structured answer with OpenAI's JavaScript SDK, over Chat Completions.
//
// npm install --prefix examples --no-save --no-package-lock openai@6 zod@4
// node examples/with_openai.mjs [--stream] [--model NAME]

import { parseArgs } from "node:util";
import OpenAI from "openai";
import { zodFunction, zodResponseFormat } from "openai/helpers/zod";
import { z } from "zod";

const baseURL = process.env.OPENAI_BASE_URL ?? "http://127.0.0.1:8787/v1";
const { model, stream } = parseArgs({
  options: { model: { type: "string", default: "gpt-5.5" }, stream: { type: "boolean" } },
}).values;

const request = {
  orderId: "20260903001",
  customerId: 48151623,
  customerEmail: "alice@example.com",
  crmToken: "crm-demo-only-1234",
  message: "I placed this order twice. Please refund one.",
};

const crmLookup = zodFunction({
  name: "crm_lookup",
  description: "Look a customer up in the CRM.",
  parameters: z.object({ customer_id: z.int(), email: z.email(), token: z.string().max(24) }),
  function({ customer_id, email, token }) {
    if (token !== request.crmToken) throw new Error("The CRM does not know this token.");
    console.log(`The CRM looked up customer ${customer_id}, ${email}.`);
    const customer = { idCard: "KX4471902Z", mobile: "13812345678" };
    return { customer, customerEmail: email, internalScore: 82.5, refundEligible: true };
  },
});

const Decision = z.object({
  order_id: z.string().regex(/^[0-9]{11}$/),
  customer_id: z.int(),
  customer_email: z.email(),
  approved: z.boolean(),
  reason: z.string().max(120),
});

const runner = new OpenAI({ baseURL }).chat.completions.runTools({
  model,
  stream,
  messages: [
    { role: "system", content: "Look the customer up in the CRM, then decide the refund." },
    { role: "user", content: JSON.stringify(request) },
  ],
  tools: [crmLookup],
  response_format: zodResponseFormat(Decision, "decision"),
});
console.log(JSON.stringify(Decision.parse(JSON.parse(await runner.finalContent()))));
