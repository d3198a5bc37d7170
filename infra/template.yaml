AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::Serverless-2016-10-31
Description: >-
  af-evaluator judges each agent's conversations every night. Deploy it with infra/deploy.

Parameters:
  AppEnv:
    Type: String
    Description: >-
      The value of APP_ENV, such as prod. It chooses the destination bucket in storage.yaml.
    AllowedPattern: (?!local$)[a-z0-9_-]+
  LedgerSecret:
    Type: String
    Description: >-
      The ARN of a secret with ADB_PASSWORD. A secret is a JSON object of variables. You can give
      the same secret for every parameter.
  WalletSecret:
    Type: String
    Description: >-
      The ARN of a secret with the Oracle wallet. The thin driver reads ADB_WALLET_PEM and
      ADB_WALLET_PASSWORD, and the thick one ADB_WALLET_SSO. ADB_TNSNAMES holds tnsnames.ora.
    Default: ""
  OracleClientLayer:
    Type: String
    Description: >-
      The ARN of a layer version with Oracle Instant Client and libaio in lib/. Only
      ADB_DRIVER=thick needs it.
    Default: ""
  LangfuseSecret:
    Type: String
    Description: The ARN of a secret with the Langfuse keys.
  JudgeSecret:
    Type: String
    Description: The ARN of a secret with the judge's key. BedrockModel makes it unnecessary.
    Default: ""
  BedrockModel:
    Type: String
    Description: >-
      To judge with Amazon Bedrock and no key, give the id of a model or of an inference profile,
      such as us.anthropic.claude-sonnet-4-5-20250929-v1:0. It sets LLM_PROVIDER and LLM_MODEL, and
      lets the judge and problems functions call that model.
    Default: ""
    AllowedPattern: "[A-Za-z0-9.:-]*"
  DeliverySecret:
    Type: String
    Description: The ARN of a secret with the Google Cloud key. An S3 destination does not need it.
    Default: ""
  NotifySecret:
    Type: String
    Description: The ARN of a secret with NOTIFY_URL, the webhook that gets each night's digest.
    Default: ""
  MonitorUrl:
    Type: String
    Description: The address of the monitor, to which the digest links.
    Default: ""
  ExportBucket:
    Type: String
    Description: The S3 bucket that EXPORT_URL names, if it names one.
    Default: ""
  InputBucket:
    Type: String
    Description: The S3 bucket that a night may read its input from, when its source is `file`.
    Default: ""
  AlarmEmail:
    Type: String
    Description: An e-mail address that receives the alarms.
    Default: ""
  SubnetIds:
    Type: String
    Description: >-
      To run the functions in a VPC, list its private subnets, separated by commas. They need a
      route to the internet, such as a NAT gateway.
    Default: ""
  SecurityGroupIds:
    Type: String
    Description: The functions' security groups in that VPC, separated by commas.
    Default: ""
  Schedule:
    Type: String
    Description: When a night starts, as an EventBridge Scheduler expression.
    Default: cron(0 2 * * ? *)
  Timezone:
    Type: String
    Description: The time zone of the schedule, and of the days that are judged.
    Default: America/Sao_Paulo
  LogRetentionDays:
    Type: Number
    Description: How many days CloudWatch keeps the functions' logs.
    Default: 30
  Architecture:
    Type: String
    Description: The functions' CPU architecture. infra/deploy sets it to match what it built.
    AllowedValues: [x86_64, arm64]
    Default: x86_64

Rules:
  VpcIsWhole:
    RuleCondition: !Not [!Equals [!Ref SubnetIds, ""]]
    Assertions:
      - Assert: !Not [!Equals [!Ref SecurityGroupIds, ""]]
        AssertDescription: If you set SubnetIds, set SecurityGroupIds too.

Conditions:
  InVpc: !And [!Not [!Equals [!Ref SubnetIds, ""]], !Not [!Equals [!Ref SecurityGroupIds, ""]]]
  HasDeliverySecret: !Not [!Equals [!Ref DeliverySecret, ""]]
  HasJudgeSecret: !Not [!Equals [!Ref JudgeSecret, ""]]
  UsesBedrock: !Not [!Equals [!Ref BedrockModel, ""]]
  HasNotifySecret: !Not [!Equals [!Ref NotifySecret, ""]]
  HasMonitorUrl: !Not [!Equals [!Ref MonitorUrl, ""]]
  HasWallet: !Not [!Equals [!Ref WalletSecret, ""]]
  HasOracleClient: !Not [!Equals [!Ref OracleClientLayer, ""]]
  HasExportBucket: !Not [!Equals [!Ref ExportBucket, ""]]
  HasInputBucket: !Not [!Equals [!Ref InputBucket, ""]]
  HasAlarmEmail: !Not [!Equals [!Ref AlarmEmail, ""]]

Globals:
  Function:
    Runtime: provided.al2023
    Handler: bootstrap
    Architectures: [!Ref Architecture]
    Timeout: 900
    Layers: [!Ref Configs, !If [HasOracleClient, !Ref OracleClientLayer, !Ref AWS::NoValue]]
    LoggingConfig:
      LogGroup: !Ref Logs
    VpcConfig:
      SubnetIds: !If [InVpc, !Split [",", !Ref SubnetIds], []]
      SecurityGroupIds: !If [InVpc, !Split [",", !Ref SecurityGroupIds], []]
    Environment:
      Variables:
        APP_ENV: !Ref AppEnv
        EVALUATOR_TIMEZONE: !Ref Timezone
        CONFIG_DIR: /opt/configs
        DATA_DIR: /tmp/state
        OUTPUT_DIR: /tmp/output
        WORK_URL: !Sub s3://${Handoff}

Resources:
  Configs:
    Type: AWS::Serverless::LayerVersion
    Properties:
      LayerName: !Sub ${AWS::StackName}-configs
      Description: The deployment's configs folder
      ContentUri: ../target/lambda/configs-layer
      RetentionPolicy: Delete

  Logs:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Sub /aws/lambda/${AWS::StackName}
      RetentionInDays: !Ref LogRetentionDays

  Handoff:
    Type: AWS::S3::Bucket
    Properties:
      BucketEncryption:
        ServerSideEncryptionConfiguration:
          - ServerSideEncryptionByDefault: {SSEAlgorithm: AES256}
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true
      LifecycleConfiguration:
        Rules:
          # An execution runs for up to a day, and can be redriven for 14 more.
          - Status: Enabled
            ExpirationInDays: 16
            AbortIncompleteMultipartUpload: {DaysAfterInitiation: 1}

  HandoffPolicy:
    Type: AWS::S3::BucketPolicy
    Properties:
      Bucket: !Ref Handoff
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Deny
            Principal: "*"
            Action: s3:*
            Resource: [!GetAtt Handoff.Arn, !Sub "${Handoff.Arn}/*"]
            Condition:
              Bool: {aws:SecureTransport: "false"}

  EveryFunction:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !GetAtt Logs.Arn
          - !If
            - HasWallet
            - {Effect: Allow, Action: secretsmanager:GetSecretValue, Resource: !Ref WalletSecret}
            - !Ref AWS::NoValue
          - !If
            - InVpc
            - Effect: Allow
              Action:
                - ec2:CreateNetworkInterface
                - ec2:DescribeNetworkInterfaces
                - ec2:DescribeSubnets
                - ec2:DeleteNetworkInterface
                - ec2:AssignPrivateIpAddresses
                - ec2:UnassignPrivateIpAddresses
              Resource: "*"
            - !Ref AWS::NoValue

  CallsBedrock:
    Type: AWS::IAM::ManagedPolicy
    Condition: UsesBedrock
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: bedrock:InvokeModel
            Resource:
              - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}::foundation-model/${BedrockModel}
              - !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/${BedrockModel}
          # An inference profile calls its model in any of several regions, as the caller.
          - Effect: Allow
            Action: bedrock:InvokeModel
            Resource: !Sub arn:${AWS::Partition}:bedrock:*::foundation-model/*
            Condition:
              StringEquals:
                bedrock:InferenceProfileArn: !Sub arn:${AWS::Partition}:bedrock:${AWS::Region}:${AWS::AccountId}:inference-profile/${BedrockModel}

  PlanFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Chooses the night's runs
      CodeUri: ../target/lambda/plan/bootstrap.zip
      MemorySize: 256
      Environment:
        Variables:
          SECRET_IDS: !Sub "${LedgerSecret},${WalletSecret}"
      Role: !GetAtt PlanRole.Arn

  PlanRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref LedgerSecret]
              - Effect: Allow
                Action: [s3:ListBucket, s3:DeleteObject]
                Resource: [!GetAtt Handoff.Arn, !Sub "${Handoff.Arn}/runs/*"]

  CollectFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Lists a day's turns, and fetches the text of each batch
      CodeUri: ../target/lambda/collect/bootstrap.zip
      MemorySize: 1769
      # The file source downloads its input, and spools the day's rows, in /tmp.
      EphemeralStorage: {Size: 10240}
      Environment:
        Variables:
          SECRET_IDS: !Sub "${LedgerSecret},${WalletSecret},${LangfuseSecret}"
      Role: !GetAtt CollectRole.Arn

  CollectRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref LedgerSecret, !Ref LangfuseSecret]
              - Effect: Allow
                Action: [s3:ListBucket, s3:GetObject, s3:PutObject]
                Resource: [!GetAtt Handoff.Arn, !Sub "${Handoff.Arn}/runs/*"]
              - !If
                - HasInputBucket
                - Effect: Allow
                  Action: [s3:ListBucket, s3:GetObject]
                  Resource: [!Sub "arn:${AWS::Partition}:s3:::${InputBucket}", !Sub "arn:${AWS::Partition}:s3:::${InputBucket}/*"]
                - !Ref AWS::NoValue

  SampleFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Draws the sample and divides it into batches
      CodeUri: ../target/lambda/sample/bootstrap.zip
      MemorySize: 1024
      Environment:
        Variables:
          SECRET_IDS: !Sub "${LedgerSecret},${WalletSecret}"
      Role: !GetAtt SampleRole.Arn

  SampleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref LedgerSecret]
              - Effect: Allow
                Action: [s3:ListBucket, s3:GetObject, s3:PutObject, s3:DeleteObject]
                Resource: [!GetAtt Handoff.Arn, !Sub "${Handoff.Arn}/runs/*"]

  JudgeFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Scores a batch
      CodeUri: ../target/lambda/judge/bootstrap.zip
      MemorySize: 256
      Environment:
        Variables:
          SECRET_IDS: !Sub "${LedgerSecret},${WalletSecret},${JudgeSecret}"
          # This makes glibc give large texts back when they are freed.
          MALLOC_MMAP_THRESHOLD_: "1048576"
          LLM_PROVIDER: !If [UsesBedrock, bedrock, !Ref AWS::NoValue]
          LLM_MODEL: !If [UsesBedrock, !Ref BedrockModel, !Ref AWS::NoValue]
      Role: !GetAtt JudgeRole.Arn

  JudgeRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunction, !If [UsesBedrock, !Ref CallsBedrock, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref LedgerSecret, !If [HasJudgeSecret, !Ref JudgeSecret, !Ref AWS::NoValue]]
              - Effect: Allow
                Action: [s3:ListBucket, s3:GetObject]
                Resource: [!GetAtt Handoff.Arn, !Sub "${Handoff.Arn}/runs/*"]

  AggregateFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Computes a run's metrics and findings
      CodeUri: ../target/lambda/aggregate/bootstrap.zip
      MemorySize: 512
      Environment:
        Variables:
          SECRET_IDS: !Sub "${LedgerSecret},${WalletSecret}"
      Role: !GetAtt AggregateRole.Arn

  AggregateRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref LedgerSecret]

  ExportFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Builds the file and publishes it
      CodeUri: ../target/lambda/export/bootstrap.zip
      MemorySize: 1024
      Environment:
        Variables:
          SECRET_IDS: !Sub "${LedgerSecret},${WalletSecret},${DeliverySecret}"
      Role: !GetAtt ExportRole.Arn

  ExportRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref LedgerSecret, !If [HasDeliverySecret, !Ref DeliverySecret, !Ref AWS::NoValue]]
              - Effect: Allow
                Action: [s3:ListBucket, s3:DeleteObject]
                Resource: [!GetAtt Handoff.Arn, !Sub "${Handoff.Arn}/runs/*"]
              - !If
                - HasExportBucket
                - Effect: Allow
                  Action: [s3:ListBucket, s3:GetObject, s3:PutObject]
                  Resource: [!Sub "arn:aws:s3:::${ExportBucket}", !Sub "arn:aws:s3:::${ExportBucket}/*"]
                - !Ref AWS::NoValue

  AuditFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Writes the audit trace
      CodeUri: ../target/lambda/audit/bootstrap.zip
      MemorySize: 256
      Environment:
        Variables:
          SECRET_IDS: !Sub "${LedgerSecret},${WalletSecret},${LangfuseSecret}"
      Role: !GetAtt AuditRole.Arn

  AuditRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref LedgerSecret, !Ref LangfuseSecret]

  ProblemsFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Groups a run's bad verdicts into named problems
      CodeUri: ../target/lambda/problems/bootstrap.zip
      MemorySize: 512
      Timeout: 600
      Environment:
        Variables:
          SECRET_IDS: !Sub "${LedgerSecret},${WalletSecret},${JudgeSecret}"
          LLM_PROVIDER: !If [UsesBedrock, bedrock, !Ref AWS::NoValue]
          LLM_MODEL: !If [UsesBedrock, !Ref BedrockModel, !Ref AWS::NoValue]
      Role: !GetAtt ProblemsRole.Arn

  ProblemsRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunction, !If [UsesBedrock, !Ref CallsBedrock, !Ref AWS::NoValue]]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref LedgerSecret, !If [HasJudgeSecret, !Ref JudgeSecret, !Ref AWS::NoValue]]

  SettleFunction:
    Type: AWS::Serverless::Function
    Properties:
      Description: Ends the night, redrives its failed agents, posts the digest, and purges old text
      CodeUri: ../target/lambda/settle/bootstrap.zip
      MemorySize: 256
      Environment:
        Variables:
          SECRET_IDS: !Sub "${LedgerSecret},${WalletSecret},${NotifySecret}"
          MONITOR_URL: !If [HasMonitorUrl, !Ref MonitorUrl, !Ref AWS::NoValue]
      Role: !GetAtt SettleRole.Arn

  SettleRole:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: lambda.amazonaws.com}}]
      ManagedPolicyArns: [!Ref EveryFunction]
      Policies:
        - PolicyName: own
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: [!Ref LedgerSecret, !If [HasNotifySecret, !Ref NotifySecret, !Ref AWS::NoValue]]
              - Effect: Allow
                Action: [s3:ListBucket, s3:DeleteObject]
                Resource: [!GetAtt Handoff.Arn, !Sub "${Handoff.Arn}/runs/*"]
              - Effect: Allow
                Action: states:DescribeExecution
                Resource: !Sub arn:aws:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-run:*
              - Effect: Allow
                Action: [states:DescribeExecution, states:RedriveExecution, states:StartExecution]
                Resource:
                  - !Sub arn:aws:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-agent:*
                  - !GetAtt AgentMachine.Arn

  AgentMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-agent
      DefinitionUri: ../statemachine/agent.asl.json
      DefinitionSubstitutions:
        AuditFunction: !GetAtt AuditFunction.Arn
        CollectFunction: !GetAtt CollectFunction.Arn
        SampleFunction: !GetAtt SampleFunction.Arn
        JudgeFunction: !GetAtt JudgeFunction.Arn
        AggregateFunction: !GetAtt AggregateFunction.Arn
        ExportFunction: !GetAtt ExportFunction.Arn
        ProblemsFunction: !GetAtt ProblemsFunction.Arn
      Policies:
        - Statement:
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource:
                - !GetAtt AuditFunction.Arn
                - !GetAtt CollectFunction.Arn
                - !GetAtt SampleFunction.Arn
                - !GetAtt JudgeFunction.Arn
                - !GetAtt AggregateFunction.Arn
                - !GetAtt ExportFunction.Arn
                - !GetAtt ProblemsFunction.Arn
            # The Map state reads the list of batches, runs each batch as an execution of this
            # machine, and writes their results.
            - Effect: Allow
              Action: s3:GetObject
              Resource: !Sub ${Handoff.Arn}/runs/*/batches.json
            - Effect: Allow
              Action: [s3:PutObject, s3:GetObject, s3:ListMultipartUploadParts, s3:AbortMultipartUpload]
              Resource: !Sub ${Handoff.Arn}/results/*
            - Effect: Allow
              Action: [states:StartExecution, states:DescribeExecution, states:StopExecution, states:RedriveExecution]
              Resource:
                - !Sub arn:aws:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${AWS::StackName}-agent
                - !Sub arn:aws:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-agent/Batches:*

  RunMachine:
    Type: AWS::Serverless::StateMachine
    Properties:
      Name: !Sub ${AWS::StackName}-run
      DefinitionUri: ../statemachine/run.asl.json
      DefinitionSubstitutions:
        PlanFunction: !GetAtt PlanFunction.Arn
        AuditFunction: !GetAtt AuditFunction.Arn
        SettleFunction: !GetAtt SettleFunction.Arn
        AgentMachine: !GetAtt AgentMachine.Arn
      Events:
        Nightly:
          Type: ScheduleV2
          Properties:
            # SAM's own name for it would be the same in every stack.
            OmitName: true
            ScheduleExpression: !Ref Schedule
            ScheduleExpressionTimezone: !Ref Timezone
            Input: '{"scheduled_time": "<aws.scheduler.scheduled-time>"}'
      Policies:
        - Statement:
            - Effect: Allow
              Action: lambda:InvokeFunction
              Resource: [!GetAtt PlanFunction.Arn, !GetAtt AuditFunction.Arn, !GetAtt SettleFunction.Arn]
            - Effect: Allow
              Action: [states:StartExecution, states:DescribeExecution, states:StopExecution]
              Resource:
                - !GetAtt AgentMachine.Arn
                - !Sub arn:aws:states:${AWS::Region}:${AWS::AccountId}:execution:${AWS::StackName}-agent:*
            # Step Functions waits for a child execution through this rule.
            - Effect: Allow
              Action: [events:PutTargets, events:PutRule, events:DescribeRule]
              Resource: !Sub arn:aws:events:${AWS::Region}:${AWS::AccountId}:rule/StepFunctionsGetEventsForStepFunctionsExecutionRule

  Alarms:
    Type: AWS::SNS::Topic

  AlarmsByEmail:
    Type: AWS::SNS::Subscription
    Condition: HasAlarmEmail
    Properties:
      TopicArn: !Ref Alarms
      Protocol: email
      Endpoint: !Ref AlarmEmail

  NightFailed:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        A night failed. Run `af-evaluator sfn status` to see why. docs/runbook.md says what to do.
      Metrics:
        - Id: stopped
          Expression: SUM([FILL(failed, 0), FILL(timedOut, 0), FILL(aborted, 0)])
        - Id: failed
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/States
              MetricName: ExecutionsFailed
              Dimensions: [{Name: StateMachineArn, Value: !Ref RunMachine}]
        - Id: timedOut
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/States
              MetricName: ExecutionsTimedOut
              Dimensions: [{Name: StateMachineArn, Value: !Ref RunMachine}]
        - Id: aborted
          ReturnData: false
          MetricStat:
            Period: 300
            Stat: Sum
            Metric:
              Namespace: AWS/States
              MetricName: ExecutionsAborted
              Dimensions: [{Name: StateMachineArn, Value: !Ref RunMachine}]
      # A failure that reaches CloudWatch late is still within these three periods.
      EvaluationPeriods: 3
      DatapointsToAlarm: 1
      ComparisonOperator: GreaterThanThreshold
      Threshold: 0
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Alarms]

  NightDidNotRun:
    Type: AWS::CloudWatch::Alarm
    Properties:
      AlarmDescription: >-
        No night has started for 26 hours. Check the schedule, then run `af-evaluator sfn start`.
      Namespace: AWS/States
      MetricName: ExecutionsStarted
      Dimensions: [{Name: StateMachineArn, Value: !Ref RunMachine}]
      Statistic: Sum
      Period: 3600
      EvaluationPeriods: 26
      ComparisonOperator: LessThanThreshold
      Threshold: 1
      TreatMissingData: breaching
      AlarmActions: [!Ref Alarms]

Outputs:
  RunMachineArn:
    Description: Set STATE_MACHINE_ARN to this value to use `af-evaluator sfn`.
    Value: !Ref RunMachine
  AlarmTopicArn:
    Value: !Ref Alarms
