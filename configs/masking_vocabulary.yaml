# The words that masking knows, in Portuguese and English. This file is built into the program, and
# a deployed copy is not read. A team's own keys go in masking.yaml.
#
# Case and accents do not matter, except that "é" is written "eh". A label of several words joins
# them with `_`. It also matches with spaces, in camelCase, run together, in the plural, and with
# "de" or "of" between its words.

# A label says what the value after it, or under it as a key, is.
labels:
  name: >-
    first_name last_name full_name middle_name given_name family_name maiden_name surname forename
    legal_name preferred_name nickname name_on_card fname lname sobrenome primeiro_nome ultimo_nome
    nome_completo nome_social nome_civil nome_impresso nome_no_cartao apelido filiacao
    nome_familia
  email: email e_mail email_address e_mail_address endereco_email endereco_e_mail
  phone: >-
    telefone tel fone celular cel whatsapp whats zap wpp msisdn ani phone telephone cellphone
    phone_number mobile_number cell_number contact_number callback_number caller_id wa_id fax
    linha_movel linha_fixa
  cpf: cpf
  cnpj: cnpj
  card: cartao card card_number numero_cartao pan
  document: >-
    rg cnh identidade passaporte pis pasep nis ctps rne crnm cns cartao_sus titulo_eleitor
    carteirinha carteira_motorista carteira_trabalho passport ssn social_security tax_id taxpayer_id
    national_id driver_license drivers_license driver_s_license license_number id_card cpf_cnpj
    cpf_ou_cnpj nit nb inss numero_beneficio habilitacao carteira_identidade registro_geral
    member_number medicare_number prontuario medical_record
  account: >-
    agencia conta_corrente conta_poupanca conta_bancaria conta_destino conta_origem numero_conta
    bank_account account_number checking_account savings_account routing_number sort_code iban
    conta_banco branch conta_credito conta_debito conta_deposito conta_pagamento conta_salario
    conta_reembolso
  pix: chave_pix pix_key chave_aleatoria
  address: >-
    endereco logradouro address addr street_address street_name nome_rua moro resido residente
    live_at lives_at
  postcode: cep codigo_postal zip zip_code postcode postal_code
  birthdate: >-
    nascimento nasc nasci nascido nascida nasceu data_nascimento data_nasc dt_nasc dt_nascimento dob
    birth born birthday birth_date date_birth
  location: latitude longitude lat lng lon latlng coordenada coordinate coords geolocalizacao
    geolocation gps
  secret: >-
    senha password passwd pwd passphrase passcode secret segredo token access_token refresh_token
    api_key secret_key private_key chave_api chave_secreta palavra_chave palavra_secreta bearer
    resposta_secreta security_answer
  code: >-
    pin puk otp totp cvv cvc codigo_seguranca codigo_verificacao codigo_verificador codigo_validacao
    codigo_acesso codigo_autenticacao codigo_ativacao codigo_sms codigo_cartao security_code
    verification_code access_code authentication_code auth_code sms_code card_code login_code
    reset_code digit_code time_code mfa_code codigo_app codigo_aplicativo codigo_tras codigo_verso
    numero_verso
  user: user_id username user_name login nome_usuario id_usuario seu_usuario meu_usuario
  id: placa renavam chassi license_plate number_plate plate_number

# These words also have other meanings. They count only right beside their value, or in a key whose
# other words are people or qualifiers.
weak_labels:
  name: nome name nm quem_falo quem_eu_falo quem_estou_falando te_chamar speaking_with
  phone: >-
    linha fixo contato liga ligar ligue ligo retornar retorno mobile cell call contact meu_numero seu_numero
    novo_numero outro_numero qual_numero my_number your_number our_number new_number
  document: documento document doc
  account: conta account ag cc acct
  pix: pix chave
  address: rua street avenida avenue road boulevard bairro neighborhood neighbourhood
  birthdate: aniversario
  location: localizacao location geo
  code: codigo code cod codigo_confirmacao confirmation_code

# A doubtful number right after one of these is not personal.
references: >-
  pedido order protocolo protocol rastreio rastreamento tracking nota nf nfe ticket chamado sku ean
  gtin isbn compra purchase voo flight reserva reservation booking localizador bilhete transacao
  transaction comprovante recibo receipt autorizacao nsu erro error cupom coupon voucher promo
  promocional solicitacao ocorrencia sinistro serial imei lote versao version release vencimento
  vence due codigo_barra linha_digitavel barcode bar_code chave_acesso call_id ip_address
  endereco_ip mac_address status_code area_code country_code placa_mae placa_video placa_rede
  placa_som placa_solar nosso_numero
# Customers ask for these by their CPF, so in a sentence a valid CPF after one is still a CPF.
bills: fatura invoice boleto bill
quantities: >-
  valor total preco saldo limite quantidade qtd taxa juros multa desconto custo frete consumo
  franquia mensalidade parcela amount price balance limit quantity qty fee cost discount count
  bytes tokens duration duracao size
# The digits after one of these are only the end of a number.
endings: >-
  final terminado terminada termina terminando ultimos ending ends last_four last_4 last_digits

words:
  # Words that may stand inside a label, a name or a street's name.
  particle: de da do das dos of d del della di du van von der la
  copula: eh e sao era foi seria sera is are was
  conjunction: e ou and or
  mine: meu minha meus minhas my
  yours: seu sua seus suas teu tua your
  # Words that may stand between a label and its value without weakening the label.
  filler: >-
    o a os as the um uma an no na em on at in me pra para to esse este essa esta aqui this it s that
    que recebi recebido chegou enviado received got sms id ta seguinte entao hum ah sim claro ok
    yes sure com with ddd
  # Words that someone who is dictating says between two groups of digits.
  hesitation: eh ah ahn ha hum hmm perai pera tipo ne depois ai uh er erm then
  number_sign: numero num nro nr n no number
  # Words that do not change what a key means.
  qualifier: >-
    numero num nro nr n no number value valor text texto raw formatted formatado full completo
    completa novo nova new antigo antiga old atual current principal primary secondary secundario
    alternativo alternate home work residencial comercial pessoal personal cadastro cadastrado
    cadastrada registered informado digitado correto correct line linha first last middle given
    family ds dv digito list lista destino origem display exibicao profile perfil push
  # Words that make a key describe something about a value, and not hold it.
  attribute: >-
    id uuid type tipo status situacao at em date data dt time timestamp hora expires expiry expiracao
    validade brand bandeira model modelo marca hint policy regra required obrigatorio verified valid
    valido validado enabled length attempts tentativas page pagina cursor usage url link message
    mensagem city cidade municipio state estado uf province country pais emissor issuer operadora
    changed updated alterada reset method metodo channel canal
  # A key whose value says what its neighbour holds, as in {"type": "cpf", "number": ...}.
  type_key: type tipo field campo key chave label name nome kind
  # A `name` beside one of these keys is a product's.
  product_key: >-
    preco price sku ean gtin estoque stock cor color tamanho velocidade speed gb franquia parameters
    isbn autor author
  area_code: ddd
  date_part: dia mes ano day month year
  person: >-
    cliente titular usuario usuaria pessoa mae pai filho filha esposa esposo marido mulher conjuge
    irmao irma avo neto neta tio tia namorado namorada amigo amiga vizinho vizinha dependente
    responsavel beneficiario beneficiaria favorecido favorecida destinatario destinataria remetente
    pagador recebedor comprador portador assinante segurado segurada paciente passageiro passageira
    hospede aluno aluna motorista entregador tecnico atendente medico medica funcionario
    proprietario solicitante contratante representante socio contato customer client user person
    people holder cardholder owner mother father son daughter wife husband spouse partner brother
    sister friend dependent guardian beneficiary recipient receiver sender payer payee buyer
    subscriber patient passenger traveler traveller guest student driver employee member caller
    contact sogro sogra cunhado cunhada genro nora primo prima sobrinho sobrinha enteado enteada
    padrasto madrasta noivo noiva companheiro companheira vo afilhado afilhada colega chefe porteiro
    zelador sindico sindica morador moradora inquilino inquilina locatario locataria fiador avalista
    correntista devedor devedora consumidor consumidora condutor condutora procurador procuradora
    cuidador cuidadora acompanhante advogado advogada vendedor vendedora corretor gerente
    grandmother grandfather grandson granddaughter uncle aunt cousin nephew niece boyfriend
    girlfriend neighbor neighbour roommate colleague tenant landlord informante autorizado
    autorizada sacado retirante reclamante declarante requerente testemunha baba visitante
    participante candidato candidata convidado convidada contribuinte tutor tutora assistido
    applicant attendee visitor policyholder insured claimant witness
  # What has a name and is not a person.
  thing: >-
    plano plan produto product item itens pacote package servico service oferta offer promocao
    campanha campaign categoria category loja store empresa company companhia banco bank marca
    operadora hotel aeroporto airport airline hospital clinica escola shopping arquivo file function
    funcao app aplicativo aparelho device assinatura subscription beneficio seguro curso evento
    event fila queue rede wifi ssid fantasia merchant estabelecimento fornecedor bot assistente
    assistant agent agente cidade city carrinho cart livro exame procedimento medicamento programa
    tarifa
  # Words that are common in the names of plans, products and companies.
  brand: >-
    controle pos pre pago fibra internet movel
    premium plus max pro ultra mini basic basico essencial standard smart turbo light ilimitado
    unlimited familia black gold silver platinum ouro prata bronze vip express economy business
    regular ltda eireli inc llc corp telecom mercado farmacia
  # Words after which a name often comes.
  introduction: >-
    sou chama chamado chamada aqui fala falo falando att atenciosamente am m this named called
    speaking regards sincerely
  self_naming: chamo
  article: o a
  with: com with
  title: sr sra srta senhor senhora dona dr dra doutor doutora prof mr mrs ms
  greeting: >-
    ola oi obrigado obrigada prezado prezada caro cara prazer dia tarde
    noite vindo vinda hello hi dear thanks you welcome morning afternoon
  # The agent can also repeat a place or a product after one of these.
  acknowledgement: certo perfeito pronto entendi entendo desculpe great perfect sorry
  # A name after one of these is a place's.
  saint: sao santa santo san saint st
  street_prefix: >-
    rua r avenida av alameda al travessa rodovia rod estrada praca largo viela beco ladeira servidao
    sqn sqs shis qnm sitio chacara
  street_suffix: >-
    street st avenue ave road rd drive dr lane ln boulevard blvd court ct place pl way terrace
    parkway highway square circle
  address_unit: >-
    apto apt ap apartamento bloco bl casa sala andar torre lote quadra qd conjunto cj km complemento
    complement suite ste unit apartment floor building house box
  district: bairro
  country: brasil brazil usa us eua portugal canada uk
  # A number before one of these is a quantity.
  unit: >-
    real reais centavos dolar dolares dollar dollars cents euro euros gb mb kb mega megas giga gigas
    bytes dia dias day days hora horas hour hours h min minuto minutos minute minutes segundos seconds
    mes meses month months ano anos year years vezes times parcelas digitos digits digit caracteres
    characters numeros letras pontos points milhas miles kg unidades units itens items tentativas
    attempts
  # Words that make a sentence a request.
  request: >-
    qual quais quem informe informar informa digite digitar diga dizer diz fale falar envie enviar
    mande mandar manda passe passar passa confirme confirmar confirma forneca fornecer insira preciso
    precisamos precisar favor what which who provide enter tell give share send confirm type need
    please verify
  # Words that ask again for what was asked before.
  retry: repetir repita novamente novo continuar continue resto restante numero repeat again rest
    number
  at_sign: arroba at
  mail_provider: gmail hotmail outlook yahoo icloud uol bol terra live msn protonmail
  top_level_domain: com br net org gov edu io co pt
  # A long word that starts with one of these is a key or a token.
  secret_prefix: ey sk pk ghp xoxb akia
  # Words for digits that are mostly something else, unless another number is next to them.
  doubtful_number: um uma meia one oh
  # After one of these, the next part of a number needs no "e" or "and".
  compound_number: mil twenty thirty forty fifty sixty seventy eighty ninety hundred thousand
  # Everyday words, which end a name, and are not taken for a name or a password.
  everyday: >-
    eu tu ele ela nos voce voces vc eles elas te se lhe mim isso isto aquilo mas porem porque pq pois
    como quando onde quanto por pelo pela sem sobre ate desde entre ao aos ha nao nem ja ainda so
    tambem muito muita mais menos bem mal bom boa tudo todo toda todos nada algo outro outra mesmo
    mesma agora hoje ontem amanha depois antes sempre nunca ali ai la ne tipo assim apenas estou to
    tou estava estao estamos tenho tem tinha temos ter ser estar fui fiz faz fazer vou vai vamos
    quero queria quer gostaria posso pode podem poderia consigo consegui consegue sei sabe saber
    lembro esqueci perdi acho ver vi veio paguei pagar comprei pedi liguei ligando mudei mudar trocar
    alterar atualizar cancelar cancelamento ajuda ajudar problema duvida momento instante minutinho
    espera espere aguarde aguardo perai calma prefiro desculpa desculpe valeu tchau beleza blz ta
    okay otimo exato errado errada certa correta incorreto incorreta invalido invalida valida
    bloqueado bloqueada expirado expirada expirou obrigatoria necessaria necessario fraca forte
    segura diferente igual provisoria temporaria ativo ativa inativo pendente sujo negativado
    desconhecido anonimo nenhum nenhuma ausente indisponivel confidencial sigilosa humano atendimento
    suporte segunda via inteira fisica juridica teste i he she we they him her them his their our its
    but because if so when where how why for from by about as into not don t dont didn doesn can
    cannot could would should have has had be been does did just also very really too all any some
    none nothing now today yesterday tomorrow here there then want wanted like know think forgot lost
    remember see get go going calling looking trying having help sorry wait hold moment thank bye
    great good fine right wrong incorrect invalid expired locked blocked weak strong same different
    missing active inactive pending unknown anonymous default unavailable hidden redacted provided
    cancel change human support test string null nil nan true false undefined world mundo everyone
    gente
  # Names that are also everyday words. They need a capital letter, or another name beside them.
  ordinary_name: >-
    rosa clara luz flor graca gloria vitoria aurora celeste mar sol socorro piedade paz linda bela
    serena iris perola mel marco marcos rico justo franco branco preto nobre leal feliz fortuna
    dias campos santos neves ramos reis passos rios matos flores lima rocha costa leite machado
    pinto coelho cruz prado porto serra monte vale torres pires barros chaves fontes guerra mota
    ribeiro pinheiro carvalho oliveira pereira silveira teles brito braga ferro lobo leao cordeiro
    carneiro barata sales salgado bispo conde duque pena telha viana vieira nascimento pessoa rego
    amado moreno castelo mesquita domingos domingo natal salvador junior neto filho will may june
    april august mark bill grace hope faith joy rose lily ivy jack frank pat sue rob ray dawn chase
    grant miles brown white green gray grey young long king hill wood stone price rice bell cook
    baker hunter mason carter walker hall park lee west north day love best page lane banks fields
  given_name: >-
    maria ana francisca antonia adriana juliana marcia fernanda patricia aline sandra camila amanda
    bruna jessica leticia julia luciana vanessa mariana gabriela vera vitoria larissa claudia
    beatriz luana rita sonia renata eliane josefa simone natalia cristiane carla debora rosangela
    jaqueline rosa daniela aparecida marlene terezinha raimunda andreia fabiana lucia raquel angela
    rafaela joana luzia elaine daniele regina daiane sueli alessandra isabel bianca isabela isabella
    helena alice laura manuela valentina sofia sophia heloisa luiza luisa livia lorena cecilia clara
    carolina caroline paula priscila tatiane tatiana thais tais monica silvia teresa tereza cristina
    denise roberta flavia viviane michele kelly karina sabrina marina marta fatima eduarda giovana
    giovanna yasmin lais elisa ester irene ivone neusa cleide solange rosana celia tania valeria
    veronica barbara milena nicole olivia rebeca sara sarah talita conceicao lourdes jose joao
    antonio francisco carlos paulo pedro lucas luiz luis marcos gabriel rafael daniel marcelo bruno
    eduardo felipe raimundo rodrigo manoel manuel mateus matheus andre fernando fabio leonardo
    gustavo guilherme leandro tiago thiago anderson ricardo marcio jorge sebastiao alexandre roberto
    edson diego vitor victor sergio claudio renato vinicius geraldo adriano luciano julio renan alex
    rogerio samuel ronaldo mario flavio igor douglas davi jefferson cicero miguel robson mauricio
    danilo henrique caio reginaldo joaquim benedito gilberto marco alan nelson cristiano wilson
    valdir emerson arthur artur heitor bernardo enzo murilo otavio augusto cesar hugo ivan wagner
    wellington wesley william washington osvaldo orlando milton mauro jair gilson everton elias
    alberto alvaro afonso james john robert michael david richard joseph thomas charles christopher
    matthew anthony mark donald steven paul andrew joshua kenneth kevin brian george timothy edward
    jason jeffrey ryan jacob gary nicholas eric jonathan stephen larry justin scott brandon benjamin
    frank jack peter henry adam nathan noah liam ethan mason oliver will bill bob tom mike joe mary
    jennifer linda elizabeth susan karen lisa nancy betty margaret ashley kimberly emily donna
    michelle carol melissa deborah stephanie rebecca sharon cynthia kathleen amy anna emma brenda
    pamela samantha katherine christine rachel janet catherine heather diane jane kate mia ava
    amelia grace may juan omar mohamed ahmed abel abigail adalberto adao adelaide adelia adelino
    ademar ademir adenilson adilson adriele agatha agnaldo ailton airton alana alceu alcides aldo
    alessandro alexandra alexsandro alfredo alisson allan almir aloisio altair alzira amauri anita
    andrea andressa andreza angelica angelo anselmo aparecido ariane arlete arlindo armando arnaldo
    ayla benedita benicio bento berenice bernadete breno bryan carina carmem carmen cassia cassio
    catarina catia caua cauan celina celio celso cibele cicera cintia clarice claudete claudinei
    claudemir clayton cleber cleiton cleonice cleusa cleuza clovis creusa cristian cristiana daiana
    dalva damiao daniella danielle darci davidson dayane decio deise deivid denilson denis diana
    dilma diogo dirce dirceu djalma dora doralice dulce eder ederson edgar edilene edilson edina
    edinaldo edite edivaldo edmar edmilson edna ednaldo edvaldo eliana eliete elisabete elisangela
    eliseu elizabete elizangela eloa elton elvira elza emanuel emanuele emanuelly emilia emilio
    erica erick erika ernesto estela eugenio eunice eva evaldo evandro evelyn ezequiel fabiano
    fabiola fabricio fausto filipe franciele francine frederico gabriele gabrielle gael geisa
    genivaldo geovana geralda gerson gilda gilmar giovani giovanni gisele gislaine glaucia gleice
    graziela gregorio guiomar hamilton helio heloise hilda horacio humberto iago iara ilda inacio
    ines ingrid iolanda iracema iraci irineu isaac isabelle isadora isaias isis ismael ivanete
    ivanildo ivete ivo ivonete izabel jacira jaci jaime janaina jandira janete janio jean jeferson
    jeronimo jessika jhonatan joel joelma joice jonas jonatas josiane josias josue joyce judite
    juarez jurandir jurema jussara kaio kaique karine karla katia kaua kauan kauane keila kleber
    laercio lara lauro lavinia leda leila leonor liliane lilian lidia lidiane lindalva lorenzo
    lourival luan luciene lucimar lucimara lucio ludmila luzinete madalena magali magda maiara
    maicon maira maisa maite manoela mara marcela marcelino margarete margarida mariane marilene
    marilia marinalva marisa maristela marlon marli mayara meire michel milene mirela miriam mirian
    moacir moises nadia nadir nair naiara nathalia nayara neide neuza nicolas nilson nilton nilza
    nivaldo noemia norberto odair odete olga osmar oswaldo pablo pietro poliana quiteria rafaella
    raiane raissa ramon raul ravi rayane rayssa reinaldo renilda rian rivaldo rodolfo romario romeu
    romulo ronald rosalia rosane roseli rosemeire rosilene rosimeire rubens rui rute ruth samanta
    samara sandro saulo sebastiana selma severina severino sheila shirley sidnei sidney silas
    silvana silvio soraia stefany suelen suely susana suzana tadeu tainara talles tamara tamires
    tarcisio tatiele telma teresinha thaina thales thamires theo tomas ubirajara ulisses valdeci
    valdecir valdemar valdirene valmir valquiria valter vanda vanderlei vania vicente vilma vivian
    vladimir waldir wallace walter wanda wanderley wanderson weslei willian wilma yago yara yuri
    zelia zenaide zilda zuleide ze zeca tiao chico juca nando duda rafa gabi dani
  surname: >-
    silva santos oliveira souza sousa rodrigues ferreira alves pereira lima gomes costa ribeiro
    martins carvalho almeida lopes soares fernandes vieira barbosa rocha dias nascimento andrade
    moreira nunes marques machado mendes freitas cardoso ramos goncalves santana teixeira araujo
    melo mello castro pinto cavalcanti cavalcante correia correa moraes morais campos monteiro moura
    batista barros miranda reis borges cunha duarte farias fonseca medeiros nogueira pires rezende
    resende sales tavares azevedo bezerra brito coelho cruz macedo magalhaes matos mota neves
    pacheco peixoto pinheiro prado queiroz sampaio siqueira silveira toledo torres vasconcelos viana
    xavier aguiar amaral antunes assis braga camargo carneiro figueiredo franco guimaraes leite maia
    menezes paiva jesus albuquerque bastos barreto junior neto filho smith johnson williams brown
    jones garcia miller davis rodriguez martinez hernandez lopez gonzalez wilson anderson thomas
    taylor moore jackson martin lee perez thompson white harris sanchez clark ramirez lewis robinson
    walker young allen king wright scott nguyen hill green adams nelson baker hall rivera campbell
    mitchell carter roberts patel kim chen li wang khan doe abreu alencar amorim aragao arruda
    assuncao avila barcelos barroso bernardes bittencourt bueno cabral caldeira carmo chagas
    coutinho couto damasceno dantas diniz domingues dutra esteves evangelista falcao feitosa ferraz
    fogaca fontes fontoura fraga freire furtado galvao garcez godoy goulart gouveia guedes lacerda
    leal lemos lins lourenco luz maciel marinho mascarenhas mattos meireles mendonca mesquita moreno
    muniz nobrega novaes padilha passos pedrosa pedroso pimentel portela prates quintana rabelo
    rangel rosa saraiva seixas sena simoes tenorio trindade valente vargas vaz veiga veloso ventura
    vilela

# Symbols as they are spoken.
symbols:
  ".": ponto dot
  "-": traco tracinho hifen dash hyphen digito
  "_": underline underscore
  "/": barra slash

# The words for each number.
numbers:
  0: zero oh
  1: um uma one
  2: dois duas two
  3: tres three
  4: quatro four
  5: cinco five
  6: seis meia six
  7: sete seven
  8: oito eight
  9: nove nine
  10: dez ten
  11: onze eleven
  12: doze twelve
  13: treze thirteen
  14: quatorze catorze fourteen
  15: quinze fifteen
  16: dezesseis sixteen
  17: dezessete seventeen
  18: dezoito eighteen
  19: dezenove nineteen
  20: vinte twenty
  30: trinta thirty
  40: quarenta forty
  50: cinquenta fifty
  60: sessenta sixty
  70: setenta seventy
  80: oitenta eighty
  90: noventa ninety
  100: cem cento hundred
  200: duzentos
  300: trezentos
  400: quatrocentos
  500: quinhentos
  600: seiscentos
  700: setecentos
  800: oitocentos
  900: novecentos
  1000: mil thousand

# Words that repeat the next digit, by how many times it is said.
repeaters:
  2: double duplo
  3: triple triplo

# The days of a month that are not said as plain numbers.
ordinals:
  1: primeiro first
  2: second
  3: third
  4: fourth
  5: fifth
  6: sixth
  7: seventh
  8: eighth
  9: ninth
  10: tenth
  11: eleventh
  12: twelfth
  13: thirteenth
  14: fourteenth
  15: fifteenth
  16: sixteenth
  17: seventeenth
  18: eighteenth
  19: nineteenth
  20: twentieth
  30: thirtieth

months:
  1: janeiro january jan
  2: fevereiro february fev feb
  3: marco march mar
  4: abril april abr apr
  5: maio may mai
  6: junho june jun
  7: julho july jul
  8: agosto august ago aug
  9: setembro september set sep sept
  10: outubro october out oct
  11: novembro november nov
  12: dezembro december dez dec
