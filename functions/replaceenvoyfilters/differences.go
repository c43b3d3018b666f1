package replaceenvoyfilters

// difference names a way in which a replacement behaves otherwise than its patch. The config's accept lists those that may pass.
type difference string

// The function's page explains each.
const (
	authOrder         difference = "auth-order"
	authRewrite       difference = "auth-rewrite"
	filterOrder       difference = "filter-order"
	corsOrder         difference = "cors-order"
	anchorPresence    difference = "anchor-presence"
	unseenWorkloads   difference = "unseen-workloads"
	unseenServer      difference = "unseen-server"
	unseenRevision    difference = "unseen-revision"
	inputGatewaysOnly difference = "input-gateways-only"
	atWaypoint        difference = "waypoint"
	clusterStays      difference = "cluster-stays"
	meshCluster       difference = "mesh-cluster"
	headerCase        difference = "header-case"
	tcpChecked        difference = "tcp-checked"
	tcpLogged         difference = "tcp-logged"
	logNewline        difference = "log-newline"
	statNames         difference = "stat-names"
	wasmVM            difference = "wasm-vm"
	wasmFetch         difference = "wasm-fetch"
)

var differences = []difference{
	authOrder, authRewrite, filterOrder, corsOrder, anchorPresence, unseenWorkloads, unseenServer, unseenRevision,
	inputGatewaysOnly, atWaypoint, clusterStays, meshCluster, headerCase, tcpChecked, tcpLogged, logNewline, statNames, wasmVM, wasmFetch,
}
