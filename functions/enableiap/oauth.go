package enableiap

import (
	"cmp"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var clientIncomplete = rules.Add(fn.Rule{
	Code: "iap-oauth-client-incomplete", Severity: fn.Warning,
	Summary:  "IAP may stay off, because its OAuth client lacks an ID or a secret.",
	Effect:   "GKE may refuse the BackendConfig or GCPBackendPolicy, and leave the backend as it was.",
	Advice:   "A BackendConfig's Secret needs the keys `client_id` and `client_secret`. For a GCPBackendPolicy, set `oauthClientID` and `oauthSecret`.",
	Symptoms: []string{`missing client_(id|secret) data`, `error retrieving secret`},
})

// auditSecret looks at the keys of the OAuth client's Secret, if that is at hand.
func (j *job) auditSecret(backendConfig *manifest.Resource) {
	name := node.Text(backendConfig.Root(), "spec", "iap", "oauthclientCredentials", "secretName")
	if name == "" {
		return
	}
	for _, secret := range j.Mesh.Named(secretKind, j.gateway.Namespace, name) {
		for _, key := range []string{"client_id", "client_secret"} {
			if cmp.Or(node.Get(secret.Root(), "data", key), node.Get(secret.Root(), "stringData", key)) == nil {
				j.Report(clientIncomplete, fn.At(secret, nil), "BackendConfig %s needs the key %s in this Secret; add it", backendConfig.Name(), key)
			}
		}
	}
}

// auditPolicyClient warns of a policy without a client, since Google's sources disagree on whether it needs one.
// Check does not: a policy that is already in use has settled that.
func (j *job) auditPolicyClient(policy *manifest.Resource, iap *node.Node) {
	hasID, hasSecret := node.Text(iap, "clientID") != "", node.Text(iap, "oauth2ClientSecret", "name") != ""
	rule := clientIncomplete
	if !hasID && !hasSecret {
		rule = rule.OnlyInRun()
	}
	if !hasID || !hasSecret {
		j.Report(rule, fn.At(policy, iap),
			"GKE's Gateway controller may need both clientID and oauth2ClientSecret; set oauthClientID and oauthSecret in EnableIAP")
	}
}
