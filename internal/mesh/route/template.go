package route

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"text/template/parse"

	"meshpatch.dev/meshpatch/internal/base/lazy"
	"meshpatch.dev/meshpatch/internal/yaml/manifest"
	"meshpatch.dev/meshpatch/internal/yaml/node"
)

// A template is a program from the input, so its size, work and results are limited.
const (
	maxTemplateBytes = 4096
	// maxTemplateWork counts the bytes of a loop's body or of a named template, each time that it runs.
	maxTemplateWork = 16384
	maxResultBytes  = 2048
)

// templateLimitError is the error for passing one of those limits.
type templateLimitError string

func (l templateLimitError) Error() string { return string(l) }

var (
	errTemplateSize = templateLimitError(fmt.Sprintf("is longer than the limit of %d bytes", maxTemplateBytes))
	errTemplateWork = templateLimitError(fmt.Sprintf("loops past the limit of %d bytes of template run for one host or path", maxTemplateWork))
	errResultSize   = templateLimitError(fmt.Sprintf("builds a text longer than the limit of %d bytes", maxResultBytes))
	errPrintfWidth  = templateLimitError("gives printf a width that is * or above the limit of 999")
)

// templateValues is what the templates of KServe and Knative can refer to.
type templateValues struct {
	Name, Namespace, Tag  string
	Domain, IngressDomain string
	Labels, Annotations   map[string]string
}

func valuesOf(r *manifest.Resource) templateValues {
	return templateValues{
		Name: r.Name(), Namespace: r.Namespace(),
		Labels: r.Labels(), Annotations: node.TextMap(r.Root(), "metadata", "annotations"),
	}
}

// addressTemplate is a setting that gives a service's host or path.
type addressTemplate struct {
	setting string
	parsed  *template.Template
	// err is kept, so that a template that is invalid or past a limit costs nothing for further services.
	err error
}

func newTemplate(setting, text string) *addressTemplate {
	t := &addressTemplate{setting: setting}
	if len(text) > maxTemplateBytes {
		t.refuse(errTemplateSize)
	} else if t.parsed, t.err = template.New(setting).Funcs(limitedFunctions).Parse(text); t.err == nil {
		for _, each := range t.parsed.Templates() {
			meterLoops(each.Root)
			meter(each.Root)
		}
	}
	return t
}

func (t *addressTemplate) refuse(limit templateLimitError) {
	t.err = fmt.Errorf("the setting %s %w", t.setting, limit)
}

// render runs the template as the controllers do.
func (t *addressTemplate) render(values templateValues) (string, error) {
	if t.err != nil {
		return "", t.err
	}
	var out meteredOutput
	err := t.parsed.Execute(&out, values)
	if limit, ok := errors.AsType[templateLimitError](err); ok {
		t.refuse(limit)
		return "", t.err
	}
	return out.text.String(), err
}

// workMark is written by whatever a template can repeat, since only its writer can stop text/template.
var workMark [maxTemplateBytes]byte

// meter makes the list start by writing as much of workMark as the list is long.
func meter(list *parse.ListNode) {
	cost := min(len(list.String())+1, len(workMark))
	list.Nodes = slices.Insert(list.Nodes, 0, parse.Node(&parse.TextNode{NodeType: parse.NodeText, Text: workMark[:cost]}))
}

func meterLoops(list *parse.ListNode) {
	if list == nil {
		return
	}
	for _, each := range list.Nodes {
		var branch *parse.BranchNode
		switch n := each.(type) {
		case *parse.IfNode:
			branch = &n.BranchNode
		case *parse.WithNode:
			branch = &n.BranchNode
		case *parse.RangeNode:
			branch = &n.BranchNode
			meter(n.List)
		default:
			continue
		}
		meterLoops(branch.List)
		meterLoops(branch.ElseList)
	}
}

type meteredOutput struct {
	text strings.Builder
	work int
}

func (o *meteredOutput) Write(data []byte) (int, error) {
	if len(data) > 0 && &data[0] == &workMark[0] {
		if o.work += len(data); o.work > maxTemplateWork {
			return 0, errTemplateWork
		}
		return len(data), nil
	}
	if o.text.Len()+len(data) > maxResultBytes {
		return 0, errResultSize
	}
	return o.text.Write(data)
}

// limitedFunctions replaces each built-in function whose result can be longer than its arguments.
var limitedFunctions = template.FuncMap{
	"print": limited(fmt.Sprint), "println": limited(fmt.Sprintln), "printf": limitedPrintf,
	"html": limited(template.HTMLEscaper), "js": limited(template.JSEscaper), "urlquery": limited(template.URLQueryEscaper),
}

func limited(function func(...any) string) func(...any) (string, error) {
	return func(args ...any) (string, error) {
		if slices.ContainsFunc(args, func(arg any) bool { return len(fmt.Sprint(arg)) > maxResultBytes }) {
			return "", errResultSize
		}
		result := function(args...)
		if len(result) > maxResultBytes {
			return "", errResultSize
		}
		return result, nil
	}
}

var wideVerb = lazy.NewRegexp(`%[^a-zA-Z%]*(\*|\d{4})`)

func limitedPrintf(format string, args ...any) (string, error) {
	if wideVerb().MatchString(strings.ReplaceAll(format, "%%", "")) {
		return "", errPrintfWidth
	}
	return limited(func(args ...any) string { return fmt.Sprintf(format, args...) })(args...)
}
