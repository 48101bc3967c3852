{{/* Fails on a traceNamespaces that is no label selector. A pattern in the schema could not name the cause. */}}
{{- define "jobtracer.checkSelector" -}}
{{- $name := `[a-zA-Z0-9]([-\w.]{0,61}[a-zA-Z0-9])?` }}
{{- $key := print `([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?` $name }}
{{- $value := print `\s*(` $name `)?\s*` }}
{{- $test := print `\s*(==?|!=)` $value `|\s*[<>]\s*[0-9]+|\s+(in|notin)\s*\(` $value `(,` $value `)*\)` }}
{{- $requirement := print `\s*(!\s*` $key `|` $key `(` $test `)?)\s*` }}
{{- if regexMatch `(?i)^\s*(\*|all|true)\s*$` . }}
{{- fail "traceNamespaces is a label selector: for every namespace, write kubernetes.io/metadata.name" }}
{{- else if not (regexMatch (print `^` $requirement `(,` $requirement `)*$`) .) }}
{{- fail "traceNamespaces must be a label selector: key, !key, key=value, key!=value, key in (a,b) or key notin (a,b), separated by commas" }}
{{- end }}
{{- end }}
