package sandbox

import (
	"errors"
	"slices"

	accesslog "github.com/envoyproxy/go-control-plane/envoy/config/accesslog/v3"
	cluster "github.com/envoyproxy/go-control-plane/envoy/config/cluster/v3"
	listener "github.com/envoyproxy/go-control-plane/envoy/config/listener/v3"
	trace "github.com/envoyproxy/go-control-plane/envoy/config/trace/v3"
	hcm "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/known/anypb"
	"google.golang.org/protobuf/types/known/structpb"

	"meshpatch.dev/meshpatch/internal/base/lists"
	"meshpatch.dev/meshpatch/lab/internal/proxyconfig"
)

// message rewrites m and all that is in it, typed configs included.
func (r *rewriter) message(m protoreflect.Message) error {
	switch config := m.Interface().(type) {
	case *anypb.Any:
		return r.typedConfig(config)
	case *structpb.Struct:
		return nil
	}
	if err := r.redirect(m.Interface()); err != nil {
		return err
	}
	// In the order of declaration, so that the same fault is always the one reported.
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		if field := fields.Get(i); field.Message() != nil && m.Has(field) {
			if err := r.field(m, field); err != nil {
				return err
			}
		}
	}
	r.observe(m.Interface())
	return r.confineLua(m.Interface())
}

func (r *rewriter) field(m protoreflect.Message, field protoreflect.FieldDescriptor) error {
	switch value := m.Mutable(field); {
	case field.IsMap():
		return r.entries(value.Map(), field)
	case field.IsList():
		list, kept := value.List(), 0
		for i := range list.Len() {
			item := list.Get(i)
			if err := r.message(item.Message()); err == nil {
				list.Set(kept, item)
				kept++
			} else if !r.leaveOut(filterName(item.Message()), err) {
				return err
			}
		}
		list.Truncate(kept)
	default:
		if err := r.message(value.Message()); err != nil {
			if !r.leaveOut(filterName(value.Message()), err) {
				return err
			}
			m.Clear(field)
		}
	}
	return nil
}

func (r *rewriter) entries(entries protoreflect.Map, field protoreflect.FieldDescriptor) (failure error) {
	if field.MapValue().Message() == nil {
		return nil
	}
	entries.Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
		failure = r.message(value.Message())
		if failure != nil && field.Name() == "typed_per_filter_config" && r.leaveOut(key.String(), failure) {
			entries.Clear(key)
			failure = nil
		}
		return failure == nil
	})
	return failure
}

// filterName is "" for a message that cannot be left out by itself.
func filterName(m protoreflect.Message) string {
	switch m.Interface().(type) {
	case *hcm.HttpFilter, *listener.Filter, *listener.ListenerFilter, *cluster.Filter, *accesslog.AccessLog, *trace.Tracing_Http:
		if filter, ok := m.Interface().(*listener.Filter); ok && proxyconfig.Holds(filter.GetTypedConfig(), &hcm.HttpConnectionManager{}) {
			return ""
		}
		if name := m.Get(m.Descriptor().Fields().ByName("name")).String(); name != "" {
			return name
		}
		return string(m.Descriptor().Name())
	}
	return ""
}

// leaveOut records that a filter is dropped, and reports whether it may be.
func (r *rewriter) leaveOut(name string, err error) bool {
	unsafe, ok := errors.AsType[*UnsafeError](err)
	switch {
	case !ok || name == "":
		return false
	case unsafe.istios:
		r.IstioFilters = lists.AppendNew(r.IstioFilters, name)
	case unsafe == errForwardProxy, unsafe == errOriginalSource:
		r.standIn(unsafe.reason)
	case !slices.ContainsFunc(r.NotRun, func(other NotRun) bool { return other.Name == name }):
		r.NotRun = append(r.NotRun, NotRun{name, unsafe.reason})
	}
	return true
}

// typedConfig writes the config back from the types that this program links, so Envoy gets no field that was not looked at.
func (r *rewriter) typedConfig(config *anypb.Any) error {
	name := proxyconfig.TypeName(config)
	if err := checkType(name); err != nil {
		return err
	}
	inner, err := proxyconfig.Unpack(config)
	switch {
	case name == "" || errors.Is(err, protoregistry.NotFound):
		// Envoy knows no such type either, and says so in its own words.
		config.Value = nil
		if name != "" {
			config.TypeUrl = "type.googleapis.com/" + name
		}
		return nil
	case err != nil:
		r.reject("cannot read the config of type %s: %v", name, err)
		return nil
	}
	inner = r.replaceLogger(inner)
	if err := r.message(inner.ProtoReflect()); err != nil {
		return err
	}
	return config.MarshalFrom(inner)
}
