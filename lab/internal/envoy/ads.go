package envoy

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	discovery "github.com/envoyproxy/go-control-plane/envoy/service/discovery/v3"
	"google.golang.org/protobuf/types/known/anypb"

	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
	"meshpatch.dev/meshpatch/lab/internal/sandbox"
)

// server gives one Envoy one config, over the protocol that istiod uses. So Envoy rejects it with the message that istiod would log.
type server struct {
	discovery.UnimplementedAggregatedDiscoveryServiceServer
	// resources is by type URL.
	resources map[string][]namedResource

	mu sync.Mutex
	// unanswered holds, by type URL, the nonce of a response that Envoy has neither accepted nor rejected.
	unanswered map[string]string
	rejection  string
}

type namedResource struct {
	name   string
	packed *anypb.Any
}

func newServer(plan *sandbox.Plan) *server {
	s := &server{resources: map[string][]namedResource{}, unanswered: map[string]string{}}
	add(s, plan.Listeners)
	add(s, plan.Routes)
	add(s, plan.Clusters)
	add(s, plan.Extensions)
	add(s, plan.Secrets)
	return s
}

func add[R proxyconfig.Resource](s *server, resources []R) {
	for _, r := range resources {
		packed := proxyconfig.Pack(r)
		s.resources[packed.GetTypeUrl()] = append(s.resources[packed.GetTypeUrl()], namedResource{r.GetName(), packed})
	}
}

func (s *server) StreamAggregatedResources(stream discovery.AggregatedDiscoveryService_StreamAggregatedResourcesServer) error {
	subscribed := map[string][]string{}
	for count := 0; ; count++ {
		request, err := stream.Recv()
		if err != nil {
			return err
		}
		kind, names := request.GetTypeUrl(), slices.Sorted(slices.Values(request.GetResourceNames()))
		before, known := subscribed[kind]
		response := &discovery.DiscoveryResponse{TypeUrl: kind, VersionInfo: "1", Nonce: strconv.Itoa(count)}
		due := !known || !slices.Equal(before, names)
		s.mu.Lock()
		if s.rejection == "" && request.GetErrorDetail() != nil {
			s.rejection = readable(request.GetErrorDetail().GetMessage())
		}
		if due {
			s.unanswered[kind] = response.GetNonce()
		} else if s.unanswered[kind] == request.GetResponseNonce() {
			delete(s.unanswered, kind)
		}
		s.mu.Unlock()
		if !due {
			continue
		}
		subscribed[kind] = names
		for _, r := range s.resources[kind] {
			if len(names) == 0 || slices.Contains(names, r.name) {
				response.Resources = append(response.Resources, r.packed)
			}
		}
		if err := stream.Send(response); err != nil {
			return err
		}
	}
}

func (s *server) state() (settled bool, rejection string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.unanswered) == 0, s.rejection
}

// dump is the whole faulty message, which Envoy prints before the reason, and marker is what protobuf starts it with.
var (
	dump   = regexp.MustCompile(`(?s)goo\.gle/\w+.*?: (Proto constraint validation failed)`)
	marker = regexp.MustCompile(`goo\.gle/\w+`)
)

// readable keeps both ends of a long message, which name the resource and the reason.
func readable(message string) string {
	const end = 300
	message = chunkName.ReplaceAllString(message, `[string "script"]`)
	text := []rune(strings.Join(strings.Fields(marker.ReplaceAllString(dump.ReplaceAllString(message, "$1"), "")), " "))
	if len(text) > 3*end {
		return string(text[:end]) + " ... " + string(text[len(text)-2*end:])
	}
	return string(text)
}
