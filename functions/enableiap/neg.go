package enableiap

import (
	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var negSet = rules.Add(fn.Rule{
	Code: "iap-neg-set", Severity: fn.Info,
	Summary: "The Service now says whether an Ingress uses network endpoint groups.",
})

var negMissing = rules.Add(fn.Rule{
	Code: "iap-clusterip-without-neg", Severity: fn.Warning,
	Summary:  "An Ingress cannot reach a ClusterIP Service that has no network endpoint groups.",
	Effect:   "The Ingress does not sync, unless the cluster is one where GKE adds the NEG annotation itself.",
	Advice:   "Set `neg: true` in EnableIAP, or make the Service NodePort.",
	Symptoms: []string{`expected "NodePort" or "LoadBalancer"`},
})

var negDeclined = negMissing.As(fn.Error, "if the Service's annotation declines NEGs, and an Ingress uses it")

// neg is the value of the NEG annotation.
type neg struct {
	Ingress      bool                `json:"ingress"`
	ExposedPorts map[string]struct{} `json:"exposed_ports"`
}

func negOf(g *gateway.Gateway) jsonAnnotation[neg] { return readJSON[neg](g, gateway.NEGKey) }

// setNEG keeps the annotation's other keys: exposed_ports makes NEGs that something else uses.
func (j *job) setNEG(wanted bool) {
	old := negOf(j.gateway)
	isDone := func(value neg) bool { return value.Ingress == wanted }
	if !old.validate(j) || old.Resource == j.gateway.Resource && isDone(old.value) {
		return
	}
	text, err := old.edited(func(root *node.Node) error {
		node.Set(root, "ingress", node.Bool(wanted))
		return nil
	}, isDone)
	if err != nil {
		j.Report(annotationInvalid, old.place(), "cannot edit the NEG annotation: %v", err)
	} else if written := j.write(gateway.NEGKey, text); written != nil {
		j.Report(negSet, fn.At(j.gateway.Resource, written), "set ingress to %t", wanted)
	}
}

func (j *job) auditNEG() {
	stated := negOf(j.gateway)
	if !stated.validate(j) || j.gateway.Type != gateway.ClusterIP || stated.value.Ingress {
		return
	}
	rule := negMissing
	// GKE adds the annotation only where there is none.
	if stated.exists() && len(j.front.ingresses) > 0 {
		rule = negDeclined
	}
	j.Report(rule, j.atGateway(), "an Ingress reaches a ClusterIP Service only through NEGs, which this one does not ask for; set neg: true in EnableIAP")
}
