pub fn run(_: Vec<String>) -> serde_json::Value {
    serde_json::json!({"exitCode": 1})
}
