package renderer

import (
	"bytes"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/source/unit"
)

// standIn is the namespace that Helm gets if nothing says where a chart is installed. It would take that of the user's kubeconfig.
const standIn = "default"

var (
	// metadataField matches a resource's own metadata, in block or flow style.
	metadataField = lazy.NewRegexp(`(?m)^metadata:.*(\n([ #].*)?$)*`)
	standInField  = lazy.NewRegexp(`(?m)([ {,]namespace: +)["']?` + standIn + `["']?(\s|[,}]|$)`)
)

// withoutStandIn leaves open the namespace of a chart's resources, so that nothing is reported or generated for one that was only guessed.
// The stream keeps its lines. A chart that spells the namespace out means it.
func (r *Renderer) withoutStandIn(u *unit.Unit, stream []byte) []byte {
	if !bytes.Contains(stream, []byte(standIn)) || r.Catalog.Mentions(u, " namespace: "+standIn+"\n", "\nnamespace: "+standIn+"\n") {
		return stream
	}
	return metadataField().ReplaceAllFunc(stream, func(metadata []byte) []byte {
		return standInField().ReplaceAll(metadata, []byte(`$1""$2`))
	})
}
