package enableiap

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"meshpatch.dev/meshpatch/internal/fn"
	"meshpatch.dev/meshpatch/internal/mesh/gateway"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

var annotationInvalid = rules.Add(fn.Rule{
	Code: "iap-annotation-invalid", Severity: fn.Error,
	Summary:  "GKE cannot read the gateway's backend-config or NEG annotation.",
	Effect:   "A bad backend-config stops the sync of the whole Ingress. A bad NEG annotation counts as no NEGs.",
	Advice:   "Write valid JSON in single quotes, as in `'{\"default\": \"iap-backendconfig\"}'`.",
	Symptoms: []string{`annotation is invalid json`, `no BackendConfig's found`},
})

var annotationBlocked = rules.Add(fn.Rule{
	Code: "iap-annotation-blocked", Severity: fn.Error,
	Summary: "IAP would stay off, because the annotation cannot reach the gateway's Service.",
	Effect:  "A patch or a second copy would overwrite it, or there is no room for it, so GKE builds the backend without IAP.",
	Advice:  "Run EnableIAP on the rendered Service, or remove the patch or copy that sets the same annotation.",
})

// jsonAnnotation is a Service annotation that GKE decodes into T.
type jsonAnnotation[T any] struct {
	gateway.Annotation
	key   string
	value T
	// err says why GKE cannot decode it. The value is then empty.
	err error
}

func (a jsonAnnotation[T]) exists() bool { return a.Value != nil }

func (a jsonAnnotation[T]) place() fn.Place { return fn.At(a.Resource, a.Value) }

// readJSON decodes the first of the keys that is present.
func readJSON[T any](g *gateway.Gateway, keys ...string) jsonAnnotation[T] {
	for _, key := range keys {
		if found, ok := g.Annotation(key); ok {
			value, err := decode[T](found.Value)
			return jsonAnnotation[T]{found, key, value, err}
		}
	}
	return jsonAnnotation[T]{}
}

// validate reports an annotation that GKE cannot decode, and then returns false.
func (a jsonAnnotation[T]) validate(j *job) bool {
	if a.err != nil {
		j.Report(annotationInvalid, a.place(), "GKE cannot read this annotation: %v", a.err)
	}
	return a.err == nil
}

// decode uses encoding/json, as GKE does.
func decode[T any](value *node.Node) (T, error) {
	var decoded, empty T
	if !node.IsString(value) {
		return empty, fmt.Errorf("it is %s, not a string; write the JSON in single quotes", node.Describe(value))
	}
	err := json.Unmarshal([]byte(value.Value), &decoded)
	wrongType, isWrongType := errors.AsType[*json.UnmarshalTypeError](err)
	switch {
	case isWrongType && wrongType.Field != "":
		return empty, fmt.Errorf("%s must not be a JSON %s", wrongType.Field, wrongType.Value)
	case isWrongType || err == nil && !strings.HasPrefix(strings.TrimSpace(value.Value), "{"):
		return empty, errors.New("it is not a JSON object")
	case err != nil:
		return empty, fmt.Errorf("invalid JSON: %w", err)
	}
	return decoded, nil
}

// edited returns the text of the annotation after edit, in the layout that it had.
// isDone confirms that GKE will read the edit, which a repeated key could hide.
func (a jsonAnnotation[T]) edited(edit func(root *node.Node) error, isDone func(T) bool) (string, error) {
	var text string
	var err error
	if a.exists() {
		text, err = manifest.EditText(a.Value.Value, edit)
	} else {
		root := node.Map()
		err = edit(root)
		text = node.JSON(root)
	}
	if err != nil {
		return "", err
	}
	if after, err := decode[T](node.String(text)); err != nil || !isDone(after) {
		return "", errors.New("another spelling of one of its keys overrides the edit; remove the repeated key")
	}
	return text, nil
}

// write gives the gateway's Service the annotation, and returns its value, or nil.
func (j *job) write(key, text string) *node.Node {
	annotations, err := j.gateway.EditAnnotations(key)
	if err != nil {
		j.Report(annotationBlocked, j.atGateway(), "cannot set %s: %v", key, err)
		return nil
	}
	node.SetString(annotations, key, text)
	return node.Get(annotations, key)
}
