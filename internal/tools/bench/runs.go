package main

import (
	"fmt"
	"strings"
)

const (
	iap      = "IAP on Kubeflow"
	three    = "Pipeline on Kubeflow"
	list     = "Pipeline as a ResourceList"
	many     = "15,000 VirtualServices"
	small    = "One small file"
	tenTimes = ", ten times"
	ours     = "meshpatch"
	noOp     = "no-op framework function"
)

const (
	yqIAP = `with(select(.kind == "Service" and .metadata.name == "istio-ingressgateway");` +
		` .metadata.annotations["cloud.google.com/backend-config"] |= ((. // "{}") | from_json | .ports.http2 = "iap-backendconfig" | to_json(0)))`
	yqHeader = `with(select(.kind == "VirtualService"); .spec.http[].headers.response.set["x-frame-options"] = "DENY")`
)

func runs(meshpatch, self string) []run {
	with := func(args string) []string { return append([]string{meshpatch}, strings.Fields(args)...) }
	const annotated, header = "iap-backendconfig", "x-frame-options: DENY"
	all := []run{
		{iap, "cat", []string{"cat", "kubeflow-1.yaml"}, "", annotated, 0},
		{iap, "yq", []string{"yq", yqIAP, "kubeflow-1.yaml"}, "", annotated, 1},
		{iap, "kustomize", []string{"kustomize", "build", "."}, "", annotated, 1},
		{list, noOp, []string{self, "-no-op"}, "list-1.yaml", annotated, 0},
		{many, "yq", []string{"yq", yqHeader, "services-1.yaml"}, "", header, smallServices},
		{small, "yq", []string{"yq", yqHeader, "small.yaml"}, "", header, 1},
		{small, ours, with("run set-response-headers set.x-frame-options=DENY -f small.yaml"), "", header, 1},
	}
	for i, suffix := range []string{"", tenTimes} {
		times := []int{1, 10}[i]
		file := func(name string) string { return fmt.Sprintf("%s-%d.yaml", name, times) }
		const gateway = "service.name=istio-ingressgateway service.namespace=istio-system"
		all = append(all,
			run{iap + suffix, ours, with("run enable-iap ports=http2 " + gateway + " -f " + file("kubeflow")), "", annotated, 1},
			run{three + suffix, ours, with("run -c pipeline.yaml -f " + file("kubeflow")), "", header, 11 * times},
			run{list + suffix, ours, with(""), file("list"), header, 11 * times},
			run{many + suffix, ours, with("run set-response-headers set.x-frame-options=DENY -f " + file("services")), "", header, smallServices * times},
		)
	}
	return all
}

func printGoals(results map[string]result) {
	fmt.Println("\n| Work | Goal | Measured |\n|---|---|--:|")
	row := func(work, goal, format string, value float64, met bool) {
		// A run that was left out gives 0, infinity or no number.
		if value > 0 && value < 1e9 {
			fmt.Printf("| %s | %s | "+format+"%s |\n", work, goal, value, map[bool]string{false: ", missed"}[met])
		}
	}
	of := func(work, tool string) result { return results[run{work: work, tool: tool}.name()] }
	faster := func(work string, goal float64, theirWork, tool string) {
		ratio := of(theirWork, tool).milliseconds / of(work, ours).milliseconds
		row(work, fmt.Sprintf("%.0fx %s", goal, tool), "%.1fx", ratio, ratio >= goal)
	}
	faster(iap, 25, iap, "yq")
	faster(iap, 80, iap, "kustomize")
	row(iap, "under 50 MiB", "%.0f MiB", of(iap, ours).mebibytes, of(iap, ours).mebibytes < 50)
	faster(three, 15, iap, "yq")
	faster(list, 10, list, noOp)
	faster(many, 2, many, "yq")
	row(many, "under 150 MiB", "%.0f MiB", of(many, ours).mebibytes, of(many, ours).mebibytes < 150)
	for _, work := range []string{iap, three, list, many} {
		one, ten := of(work, ours), of(work+tenTimes, ours)
		row(work+tenTimes, "at most 12x the time", "%.1fx", ten.milliseconds/one.milliseconds, ten.milliseconds <= 12*one.milliseconds)
		row(work+tenTimes, "at most 10x the memory", "%.1fx", ten.mebibytes/one.mebibytes, ten.mebibytes <= 10*one.mebibytes)
	}
	row(small, "under 15 ms", "%.0f ms", of(small, ours).milliseconds, of(small, ours).milliseconds < 15)
}
