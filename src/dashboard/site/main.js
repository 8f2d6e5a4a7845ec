// Signs in, and draws the page that the address names.
import { route } from "./lib/address.js";
import { h, mount, redraw } from "./lib/dom.js";
import { Refusal, signIn } from "./lib/gateway.js";
import { followShortcut } from "./lib/keys.js";
import { dropUnwanted, isSignedOut, live } from "./lib/live.js";
import { jobPage } from "./pages/job.js";
import { nodePage } from "./pages/node.js";
import { nodesPage } from "./pages/nodes.js";
import { overviewPage } from "./pages/overview.js";
import { queuePage } from "./pages/queue.js";
import { timelinePage } from "./pages/timeline.js";
import { usagePage } from "./pages/usage.js";
import { heading, placeholder, remark } from "./parts/blocks.js";
import { frame, gate } from "./parts/frame.js";

const LINK_PREFIX = "#sign-in=";

let signingIn = false;
let linkProblem = "";

async function followAddress() {
  redraw();
  if (!location.hash.startsWith(LINK_PREFIX)) return;
  const token = location.hash.slice(LINK_PREFIX.length);
  history.replaceState(null, "", "#/overview");
  signingIn = true;
  dropUnwanted();
  try {
    await signIn(token);
    linkProblem = "";
  } catch (error) {
    const refused = error instanceof Refusal && [401, 403].includes(error.status);
    linkProblem = refused
      ? "That link has expired, or is not for this cluster."
      : "The cluster does not answer.";
  }
  signingIn = false;
  redraw();
}

/** @param {SignIn} who @param {string} section @param {string | undefined} name */
function page(who, section, name) {
  if (section === "overview") return overviewPage(who);
  if (section === "nodes") return name ? nodePage(name) : nodesPage(who);
  if (section === "queue") return queuePage(who);
  if (section === "jobs" && name) return jobPage(name);
  if (section === "timeline") return timelinePage(who);
  if (section === "usage") return usagePage();
  return [heading("Not found"), remark("There is no such page.")];
}

function describe() {
  if (signingIn) return gate("Signing in");
  /** @type {import("./lib/live.js").Live<SignIn>} */
  const who = live("sign-in", "sign-in", 5000);
  if (isSignedOut()) {
    return gate(
      "Sign in to Drover",
      linkProblem && h("p.problem", { role: "alert" }, linkProblem),
      h("p", {}, "Run this on a host of the cluster, and follow the link that it prints."),
      h("code", {}, "drover web"),
    );
  }
  if (!who.data) return gate("Drover", placeholder(who));
  const [first, name] = route();
  const section = first || "overview";
  document.title = `${name || section} · ${who.data.cluster} · Drover`;
  return frame(
    who.data,
    section === "jobs" ? "queue" : section,
    `${section}/${name}`,
    page(who.data, section, name),
  );
}

addEventListener("hashchange", followAddress);
addEventListener("resize", redraw);
addEventListener("keydown", followShortcut);
followAddress();
mount(/** @type {Element} */ (document.getElementById("app")), () => {
  const view = describe();
  dropUnwanted();
  return view;
});
