// The `state` key names a folder, a DynamoDB table, or a namespace in each sync's target.

const after = (scheme: string, state: string): string | undefined =>
  state.startsWith(scheme) ? state.slice(scheme.length) : undefined;

export const stateTable = (state: string): string | undefined => after('dynamodb://', state);
export const stateNamespace = (state: string): string | undefined => after('configmap://', state);
export const isStateFolder = (state: string): boolean => !stateTable(state) && !stateNamespace(state);

/** The name of a table that is given by its name or by its ARN, which also says its account and region. */
export const tableNameOf = (table: string): string => table.replace(/^arn:[\w-]+:dynamodb:[\w-]+:\d{12}:table\//, '');
