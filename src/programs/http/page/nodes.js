// The nodes of a cluster, and what each holds.

import { card, h } from "./dom.js";
import { count } from "./format.js";

/** @import { ClusterHealth, NodeHealth } from "./api.js" */

/** @param {NodeHealth} node */
function row(node) {
  return h(
    "tr",
    {},
    h(
      "th",
      { scope: "row" },
      node.name,
      node.intake && h("small.muted", {}, "Holds the MQTT session"),
      node.leaving && h("small.muted", {}, "Leaving"),
    ),
    h("td", {}, count(node.partitions.length)),
    h("td", {}, count(node.instances)),
  );
}

/** @param {ClusterHealth} cluster */
export function nodesCard(cluster) {
  const columns = ["Node", "Partitions", "Instances"].map((name) => h("th", { scope: "col" }, name));
  return card(
    "Cluster",
    `This page is from ${cluster.node}, and covers all nodes.`,
    h("table", {}, h("thead", {}, h("tr", {}, columns)), h("tbody", {}, cluster.nodes.map(row))),
  );
}
