package xds

import (
	"cmp"
	"strconv"
	"strings"
)

// bySpecificity orders hosts as host.Names in Istio does: wildcards last, and otherwise the longest first.
func bySpecificity(a, b string) int {
	if wildA, wildB := strings.HasPrefix(a, "*"), strings.HasPrefix(b, "*"); wildA != wildB {
		if wildA {
			return 1
		}
		return -1
	}
	return cmp.Or(cmp.Compare(len(b), len(a)), cmp.Compare(a, b))
}

func withPort(host string, port int) string { return host + ":" + strconv.Itoa(port) }

// splitPort undoes withPort. The port is 0 if there is none.
func splitPort(name string) (host string, port int) {
	i := strings.LastIndex(name, ":")
	port, err := strconv.Atoi(name[i+1:])
	if i < 0 || err != nil {
		return name, 0
	}
	return name[:i], port
}
